"""Mailboxes, as `git format-patch`, GitHub and mail programs write them."""

import re
from contextlib import suppress

from pipeline.patching.patchfile.authors import identity, split_address
from pipeline.patching.patchfile.body import read_body
from pipeline.patching.patchfile.description import paragraphs
from pipeline.patching.patchfile.parsed import Damaged, Patch
from pipeline.patching.patchfile.text import decode, split_lines

# Our writer sets this where a message would not survive as subject and body: it is then quoted whole.
QUOTED_MESSAGE = "X-Torchfork-Message"

ENVELOPE = re.compile(
    rb"^(?:\xef\xbb\xbf)?From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d[^\n]*\n(?=[\w-]+:)", re.MULTILINE
)
_HEADER = re.compile(rb"([A-Za-z][\w-]*):[ \t]*(.*?)\r?\n")
_PATCH_TAG = re.compile(
    r"^((?:\[[^]]*\]\s*)*?)\[([^]]*\bPATCH(?:v\d+)?\b[^]]*|RFC(?: v\d+)?(?: \d+/\d+)?)\] ?"
)
_DEP3_FIELD = re.compile(
    r"origin|bug(-.+)?|forwarded|(reviewed|acked|signed-off)-by|last-update|applied-upstream|description|author"
)
_Headers = dict[str, tuple[str, bytes]]  # by lower-case name: the name as written, and the value


def split_mailbox(data: bytes) -> list[bytes]:
    """The mails, after whatever stands before the first."""
    starts = [0, *(found.start() for found in ENVELOPE.finditer(data) if found.start())]
    return [data[start:end] for start, end in zip(starts, [*starts[1:], len(data)], strict=True)]


def is_mail(lines: list[bytes]) -> bool:
    if ENVELOPE.match(b"".join(lines[:2])):
        return True
    headers = _read_headers(lines, 0)[0]
    return "subject" in headers and "from" in headers and "description" not in headers


def read_mail(lines: list[bytes]) -> Patch:
    top = 0 if _HEADER.match(lines[0]) else 1
    headers, start = _read_headers(lines, top)
    content_type = _text(headers, "content-type").lower()
    if re.search(r'format="?flowed', content_type):
        raise Damaged(top, "the mail program wrapped this mail's lines (format=flowed)")
    stated = re.search(r'charset="?([\w-]+)', content_type)
    charset = stated[1] if stated else "utf-8"
    transfer = _text(headers, "content-transfer-encoding").lower()
    if content_type.startswith("multipart/") or transfer in ("base64", "quoted-printable"):
        decoded, charset = _decode_parts(b"".join(lines[top:]), start)
        lines = lines[:start] + decoded
    while start < len(lines) and lines[start].isspace():
        start += 1
    inner, after = _read_headers(lines, start)
    # `git send-email` names the author here when another person sends the mail.
    if "@" in _text(inner, "from") and inner.keys() <= {"from", "date", "subject"}:
        headers, start = headers | inner, after
    body = read_body(lines, start, is_mail=True)
    prose = decode(b"".join(body.prose), charset)
    if lines[0].startswith(b"From mboxrd@z "):
        prose = re.sub(r"^>(>*From )", r"\1", prose, flags=re.MULTILINE)
    subject, number = _subject(_words(_text(headers, "subject", charset)))
    name, address = split_address(_text(headers, "from", charset))
    author = identity(_words(name), address, _text(headers, "date"))
    if QUOTED_MESSAGE.lower() in headers:
        message = re.sub(r"^> ?", "", prose, flags=re.MULTILINE)
    else:
        kept = [
            f"{name}: {decode(value)}" for key, (name, value) in headers.items() if _DEP3_FIELD.fullmatch(key)
        ]
        message = paragraphs(subject, prose, "\n".join(kept))
    return Patch(message.encode(), author, body.sections, body.base, number, body.doubts)


def _read_headers(lines: list[bytes], at: int) -> tuple[_Headers, int]:
    headers: _Headers = {}
    while at < len(lines) and (header := _HEADER.match(lines[at])):
        name, value = header[1].decode(), header[2]
        at += 1
        while at < len(lines) and lines[at].startswith((b" ", b"\t")) and not lines[at].isspace():
            value += b" " + lines[at].strip()
            at += 1
        if name.lower() in headers and _DEP3_FIELD.fullmatch(name.lower()):
            value = b"%s\n%s: %s" % (headers[name.lower()][1], header[1], value)
        headers[name.lower()] = (name, value)
    return headers, at


def _text(headers: _Headers, key: str, charset: str = "utf-8") -> str:
    return decode(headers[key][1], charset).strip() if key in headers else ""


def _words(text: str) -> str:
    """Decode RFC 2047 words. Raw UTF-8 may stand beside them, which `make_header` would mangle."""
    if "=?" not in text:
        return text
    from email.errors import HeaderParseError
    from email.header import decode_header

    def decoded(run: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            return "".join(decode(part, charset or "utf-8") for part, charset in decode_header(run[0]))
        return run[0]

    word = r"=\?[\w*-]+\?[qQbB]\?[ ->@-~]*\?="
    return re.sub(rf"{word}(?:\s+{word})*", decoded, text)


def _subject(text: str) -> tuple[str, tuple[int, int] | None]:
    """Only the tag that says PATCH goes: `[ROCm]` is part of the message."""
    if not (tag := _PATCH_TAG.match(text)):
        return text, None
    number = re.search(r"(\d{1,9})/(\d{1,9})", tag[2])
    subject = f"{tag[1].rstrip()} {text[tag.end() :]}".strip()
    return subject, (int(number[1]), int(number[2])) if number else None


def _decode_parts(mail: bytes, index: int) -> tuple[list[bytes], str]:
    """The lines of the text and of each attachment, and the text's charset."""
    from email import message_from_bytes

    lines: list[bytes] = []
    charset = None
    for part in message_from_bytes(mail).walk():
        content = part.get_payload(decode=True)
        if part.defects:
            raise Damaged(index, f"the mail's encoding is broken ({type(part.defects[0]).__name__})")
        if isinstance(content, bytes) and not re.search("html|signature|^image/", part.get_content_type()):
            lines += split_lines(content)
            charset = charset or part.get_content_charset()
    return lines, charset or "utf-8"
