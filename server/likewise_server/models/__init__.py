"""Aggregations: from local distances to one distance. Each file registers its own kinds."""

from likewise_server.runtime.registration import import_members

import_members(__name__)
