"""A program that reads one document from its input, and writes JSON.

It is a process of its own since the library cannot be stopped, and does not bound its memory: a
small workbook may repeat one long string in every cell.
"""

import io
import json
import sys
import zipfile

import anydoc


def limit_memory(size: int) -> None:
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_AS, (size, size))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def convert(data: bytes, max_length: int) -> dict[str, str]:
    try:
        # The library passes over a part that it cannot unpack, such as one of the sheets.
        if data.startswith(b"PK") and zipfile.ZipFile(io.BytesIO(data)).testzip():
            return {"problem": "damage"}
        # A file with a password shows no format, and any of Office's readers says why.
        kind = anydoc.format_from_bytes(data) or "docx"
        text = anydoc.to_markdown_bytes(data, kind, ocr="reject")  # "hosted" would upload it
    except anydoc.EncryptedError:
        return {"problem": "password"}
    except (anydoc.ResourceLimitError, MemoryError):
        return {"problem": "size"}
    except Exception:
        return {"problem": "damage"}
    return {"problem": "size"} if len(text) > max_length else {"format": kind, "text": text}


if __name__ == "__main__":
    memory, length = map(int, sys.argv[1:])
    limit_memory(memory)
    print(json.dumps(convert(sys.stdin.buffer.read(), length)))
