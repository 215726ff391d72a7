"""A stand-in for Grafana Pyroscope's push.v1 API, with the default limits of its distributor and ingester.

share_server.py [ANSWER]... prints its port on loopback, and adds a line to requests.jsonl for each request. The first
requests get the scripted answers: STATUS, STATUS:RETRY_AFTER, "trickle", or "silent" (to that one and all later ones).
An answer that ends in "*" is repeated for ever. If the folder has a server.pem, it speaks TLS.
"""
import base64
import collections
import gzip
import http.server
import json
import os
import re
import ssl
import sys
import threading
import time

MIB = 1024 * 1024
answers = sys.argv[1:]
lock = threading.Lock()
tokens, tokens_time = 2 * MIB, time.monotonic()
stored = set()


class Refused(Exception):
    pass


def require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def fields(data):
    """A protobuf message's values, by field number."""
    found, at = collections.defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found[key >> 3].append(value)
    return found


def packed(data):
    values, at = [], 0
    while at < len(data):
        value, at = varint(data, at)
        values.append(value)
    return values


def spend(size):
    global tokens, tokens_time
    now = time.monotonic()
    tokens, tokens_time = min(2 * MIB, tokens + (now - tokens_time) * 4 * MIB), now
    require(size <= tokens, "push rate limit exceeded", 429)
    tokens -= size


def read_labels(series):
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
    labels = dict(pairs)
    require(len(labels) == len(pairs) <= 30, "duplicate label names, or too many")
    require(labels.get("__name__") and labels.get("service_name"), "no name or service name")
    for name, value in pairs:
        require(re.fullmatch(r"[a-zA-Z_.][\w.]{0,1023}", name) and len(value.encode()) <= 2048, "invalid label")
    return labels


def ingest(body):
    (series,) = map(fields, fields(body)[1])
    (raw,) = map(fields, series[2])
    labels, plain = read_labels(series), gzip.decompress(raw[1][0])
    require(len(plain) <= 4 * MIB, "uncompressed profile payload size exceeds limit")
    spend(len(plain))
    profile = fields(plain)
    strings = [text.decode() for text in profile[6]]
    require(strings[0] == "" and len(profile[2]) <= 16000, "malformed, or too many samples")
    start, duration = profile[9][0], profile[10][0]
    require(-3600 < start / 1e9 - time.time() < 600, "outside the ingestion window")
    types = [strings[each[1][0]] + ":" + strings[each[2][0]] for each in map(fields, profile[1])]
    functions = {each[1][0]: strings[each[2][0]] for each in map(fields, profile[5])}
    names = {each[1][0]: functions[fields(each[4][0])[1][0]] for each in map(fields, profile[4])}

    leaves, roots, own_series = collections.Counter(), collections.Counter(), set()
    by_label = collections.Counter()
    for sample in map(fields, profile[2]):
        stack, values = packed(sample[1][0])[-1000:], packed(sample[2][0])  # a deeper one loses its innermost frames
        require(len(values) == len(types), "sample value length mismatch")
        own = {(strings[each[1][0]], strings[each[2][0]]) for each in map(fields, sample[3]) if each[2]}
        require(len(own) + len(labels) <= 30 and all(len(value.encode()) <= 2048 for _, value in own), "invalid labels")
        by_label.update({f"{name}={value}": values[-1] for name, value in own})
        own_series.add(frozenset(own | labels.items()))
        leaves[names[stack[0]]] += values[-1]
        roots[names[stack[-1]]] += values[-1]
    # Queries keep one profile for each series and millisecond.
    is_replica = any((each, start // 10**6) in stored for each in own_series)
    stored.update((each, start // 10**6) for each in own_series)
    require(len({each for each, _ in stored}) <= 5000, "maximum active series limit exceeded", 429)
    if is_replica:
        leaves = roots = by_label = {}
    return {"labels": labels, "types": types, "start": start, "end": start + duration, "series": len(own_series),
            "leaves": leaves, "roots": roots, "by_label": by_label, "strings": strings[:1000]}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        login = base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode()
        request = {"path": self.path, "login": login, "time": time.monotonic()}
        with lock:
            answer = answers[0] if answers else "200"
            if answers and answer != "silent" and not answer.endswith("*"):
                answers.pop(0)
            status, _, retry_after = answer.rstrip("*").partition(":")
            message = "as scripted"
            try:
                require(self.path.endswith("/push.v1.PusherService/Push"), "no such page", 404)
                require(self.headers["Content-Type"] == "application/proto", "unsupported media type", 415)
                if status == "200":
                    request.update(ingest(body))
            except Refused as refusal:
                status, message = refusal.args
            with open("requests.jsonl", "a") as log:
                print(json.dumps(request | {"status": str(status)}), file=log)
        while status in ("trickle", "silent"):
            self.wfile.write(b"H" if status == "trickle" else b"")
            time.sleep(0.5)
        self.send_response(int(status))
        if retry_after:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(b"" if status == "200" else message.encode() + b"\n")


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
if os.path.exists("server.pem"):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
