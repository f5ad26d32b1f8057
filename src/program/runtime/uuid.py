# Random UUIDs, which are the same after a restart because `os.urandom` is.
import os


class UUID:
    def __init__(self, hex):
        digits = hex.replace("-", "").strip("{}").lower()
        if len(digits) != 32:
            raise ValueError("badly formed hexadecimal UUID string")
        self.int = int(digits, 16)
        self.hex = digits

    def __str__(self):
        digits = self.hex
        return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"

    def __repr__(self):
        return f"UUID('{self}')"

    def __eq__(self, other):
        return isinstance(other, UUID) and self.int == other.int

    def __hash__(self):
        return hash(self.int)


def uuid4():
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return UUID(f"{digits[:12]}4{digits[13:16]}{variant}{digits[17:]}")
