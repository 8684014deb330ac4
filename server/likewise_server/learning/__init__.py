"""Learners, question choice and validation: arrays in, model out."""

from likewise_server.runtime.registration import import_members

import_members(f"{__name__}.learners")
