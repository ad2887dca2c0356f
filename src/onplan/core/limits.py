"""Every fixed bound on input. docs/limits.md lists them for users."""

MIB = 1024 * 1024

MAX_DEPTH = 100
# Python's own bound: converting between text and integer takes quadratic time.
MAX_INTEGER_DIGITS = 4300
MAX_ARGUMENT_BYTES = 32 * MIB
# The arguments in the pending holds of one agent and user. A call of at most 1 MiB is held even past this.
MAX_HELD_BYTES = 64 * MIB
MAX_MESSAGE_BYTES = 64 * MIB

MAX_STEPS = 10_000
MAX_PLAN_BYTES = 32 * MIB
MAX_CONSTRAINTS = 250_000
MAX_REGEX_INSTRUCTIONS = 1_000_000
MAX_GOAL_CHARS = 10_000
MAX_TOKEN_CHARS = 8192
MAX_ATTESTATION_CHARS = 65536
ATTESTATION_SECONDS = 60
# How far the clock of an attestation's signer may be ahead of its server's.
ATTESTATION_SKEW_SECONDS = 30
# How long after an attested round the next one may come.
ATTESTED_ROUND_SECONDS = 3600
MAX_NAME_CHARS = 256
MAX_URI_CHARS = 8192
MAX_DELEGATION_DEPTH = 16
MAX_GLOB_CHARS = 2000
MAX_GLOB_CLASSES = 64
# The estimated nanoseconds of matching one call against a plan that is in use, and against an earlier one.
MAX_MATCHING_WORK = 2_000_000_000
MAX_EARLIER_PLAN_WORK = MAX_MATCHING_WORK // 8
# For one call: the `from` values to look up, and the queries for those.
MAX_SOURCE_VALUES = 20_000
MAX_SOURCE_QUERIES = 100
# In a run with more plans than this, a call spends only in those that can still have authority.
MAX_CREDITED_PLANS = 8
MAX_PATH_CHARS = 1000
MAX_PATH_VISITS = 1_000_000
MAX_SEEN_VALUES = 100_000
MAX_LITERAL_CHARS = 1_000_000
# The values and words in a call's free arguments that are examined for targets, or kept to tell an echo by.
MAX_FREE_VALUES = 20_000
# Where a run first met a target: what is searched and kept of one result, what is kept of a run, and what a hold shows.
MAX_SEARCHED_CHARS = MIB
MAX_SEARCHED_WORDS = 10_000
MAX_MENTIONS = 2048
MAX_SIGHTINGS = 65_536
MAX_ORIGINS_SHOWN = 10
# A waiting call whose process has not renewed it for this long counts as lost.
WAIT_LEASE_SECONDS = 15
MAX_EARLIER_TASKS = 20
MAX_LISTED_HOLDS = 200
# Standing approvals: how many one agent and user may have, and the most that one is made from.
MAX_STANDING_APPROVALS = 500
MAX_STANDING_ARGUMENTS = 100
MAX_STANDING_CHARS = 8192
MAX_STANDING_PARTS = 16
STANDING_OFFER_SECONDS = 24 * 3600
MAX_SQL_CHARS = 20_000
MAX_SQL_DEPTH = 20

# A plan or hold that is dated further ahead than this was made under a wrong clock, and counts as expired.
MAX_CLOCK_SKEW_SECONDS = 900

# For the config, for all its included files together, and for the tools lock.
MAX_CONFIG_BYTES = 16 * MIB
MAX_INCLUDED_FILES = 256
MAX_INCLUDE_DEPTH = 8

MAX_PAGES = 1000
MAX_LISTED_ITEMS = 50_000
MAX_INPUT_ROUNDS = 16
MAX_QUESTION_SECONDS = 600
MAX_FORM_CHARS = 8000

MAX_REQUEST_BYTES = MAX_ARGUMENT_BYTES + 2 * MIB
MAX_HEADER_BYTES = 64 * 1024
MAX_PIPELINED = 100
MAX_SILENT_SECONDS = 10
MAX_UPLOAD_SECONDS = 120
MIN_UPLOAD_BYTES_PER_SECOND = 10_000
MAX_STUCK_SECONDS = 30
MAX_CONSOLE_REQUEST_BYTES = 32 * 1024
MAX_BATCH = 100
MAX_CACHED_TOKENS = 4096
MAX_ISSUER_KEYS = 100
# For each caller.
MAX_OPEN_REQUESTS = 4096
MAX_OPEN_BYTES = 256 * MIB
MAX_SESSIONS = 2048
MAX_PARKED_CALLS = 32
MAX_SUBSCRIPTIONS = 1000
MAX_UNREAD_BYTES = 4 * MIB
MAX_SESSION_IDLE_SECONDS = 24 * 3600
MAX_CLIENT_POOLS = 32
MAX_POOL_IDLE_SECONDS = 1800

MAX_RUN_CREDENTIALS = 1024
MAX_CHARS_SEARCHED_FOR_CREDENTIALS = 1_000_000

# For each entry of `notify`.
MAX_WAITING_NOTICES = 10_000
NOTICE_HOURS = 24

# `checks`: how many there may be, what one is given, and what it may answer.
MAX_CHECKS = 16
MAX_CHECK_SECONDS = 60
MAX_CHECKED_BYTES = 8 * MIB
MAX_CHECK_REPLY_BYTES = 16 * MIB
MAX_CHECK_LABELS = 16
MAX_CHECK_MESSAGE_CHARS = 500

MAX_AUDIT_STRING_CHARS = 1000
MAX_AUDIT_VALUES = 500
