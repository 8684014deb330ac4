"""Local measures, one family a file. Each file registers its own measures."""

from likewise_server.runtime.registration import import_members

import_members(__name__)
