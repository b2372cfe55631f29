"""Why a stream cannot be decrypted, and what would open it."""

KEY_AGREEMENT = (
    "all later bytes are encrypted under keys agreed by Diffie-Hellman, which no capture can reveal; "
    "build the client and the server without improved packet encryption to read them"
)
NEWER_FRAMING = (
    "this server has 16-bit opcodes, and encrypts with XChaCha20 under X25519 keys, which no capture can "
    "reveal; only a log from the client or the server can show its packets"
)
UNKNOWN_STATIC_KEY = (
    "the bytes after the handshake look like XTEA, but {tried} opens them; "
    '--key takes the server\'s static key (its "pong"), as 16 characters or in hex'
)
UNKNOWN_MIDSTREAM_KEY = (
    "the bytes look encrypted, and {tried} opens them; XTEA's keys change at the login, "
    "so capture from the connection's start, and give --key if the server has its own static key"
)
UNKNOWN_MIXING_KEY = (
    "after the login the server's XTEA key is made with a mixing key that is neither the classic nor the "
    "Korean one; --key also takes a mixing key, and the client's packets are still read"
)
LOST_LOGIN = (
    "the capture lacks the client's login, or part of it, and XTEA's keys are made from that; "
    "capture both directions, from the connection's start and without a snap length"
)
LOST_START = (
    "the bytes look like XTEA, but the capture lacks those at which it starts or changes keys, and no key "
    "proves itself on the rest; capture again, without losses or a snap length"
)
