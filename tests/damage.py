"""What a failing disk, a power cut or a careless hand does to a file."""


def flip(path):
    """One bit, which leaves text as text."""
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])


def empty(path):
    path.write_bytes(b"")


def remove(path):
    path.unlink()


def make_a_list(path):
    path.write_text("[]\n")
