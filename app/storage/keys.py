"""The name of everything in Redis.

A session, its event ids and the stream that logs it share a `{bucket}` hash tag, so one script
can change them together on a Cluster. Redis takes only a key's first braces as the tag, and the
caller's text always comes after ours.
"""

import zlib
from hashlib import blake2b

FORMAT_VERSION = 1
CLUSTER_BUCKETS = 16

FORMAT = "nc:format"
STOCK = "nc:stock"
EXPORT = "nc:export"


def bucket_of(session_id: str, buckets: int) -> int:
    return zlib.crc32(session_id.encode()) % buckets


def session(bucket: int, session_id: str) -> str:
    return f"nc:{{{bucket}}}:s:{session_id}"


def event_mark(bucket: int, session_id: str, event_id: str) -> str:
    """A digest: the mark outlives a deleted session, so it must not name the visitor."""
    both = f"{len(session_id)}:{session_id}{event_id}"
    return f"nc:{{{bucket}}}:e:{blake2b(both.encode(), digest_size=10).hexdigest()}"


def log(bucket: int) -> str:
    return f"nc:{{{bucket}}}:log"


def dropped(bucket: int) -> str:
    return f"nc:{{{bucket}}}:dropped"
