"""The stated limits. Each is far above real use, and is checked before memory is taken."""

MAX_BELIEF = 2**24  # numbers in a belief, or in any factor made on the way to it
MAX_TABLE = 2**26  # numbers in one table
MAX_STATES = 1_000_000
MAX_PARENTS = 30  # `parents` and `previous` together
MAX_YAML_BYTES = 2**28
MAX_YAML_DEPTH = 64
MAX_ALIASED = 10_000_000  # values that YAML aliases may stand for
MAX_NPZ_BYTES = 2**32  # unpacked
MAX_TEXT = 1_000_000  # characters in one cell or value
MAX_DESCRIBED = 1000  # states
MAX_EXAMPLES = 1000  # texts that describe one state
MAX_DESCRIPTION = 10_000  # characters in one of those
MAX_PAST = 10_000  # values or times that one derived variable keeps
MAX_SHARES = 1_000_000  # of a mixture's terms, over all the states of its gates
MAX_DIMENSIONS = 100_000  # of a vector
MAX_KEYS = 4  # inputs that variables have copies for
MAX_NAMED = 100  # copies that one event names
MAX_STEPS = 100_000  # events ahead in one prediction
MAX_USER_BYTES = 2**33  # evidence and results held at once for one user
