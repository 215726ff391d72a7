"""Reads OTLP profiles with the protocol's own generated classes, and holds them to the rules of sig-profiling's
conformance checker, with all its optional checks.

otlp.py FILE prints the samples of a file as JSON.

otlp.py --serve [ANSWER]... is an OTLP/HTTP server. It prints its port on loopback, and adds a line to requests.jsonl for
each request. The first requests get the scripted answers: STATUS, STATUS:RETRY_AFTER, "partial", "warning", "hangup",
"html" or "huge". A client that breaks the specification's rules for sending a request again gets the status "violation".
"""
import gzip
import http.server
import json
import sys
import time

from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service
from opentelemetry.proto.profiles.v1development import profiles_pb2 as profiles

TABLES = ("mapping", "location", "function", "link", "string", "attribute", "stack")


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def distinct(pairs):
    pairs = list(pairs)
    assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
    return dict(pairs)


class Reader:
    def __init__(self, data):
        self.data = data
        self.tables = {name: list(getattr(data.dictionary, name + "_table")) for name in TABLES}
        self.used = {name: {0} for name in TABLES}

    def entry(self, table, index):
        assert 0 <= index < len(self.tables[table]), f"{table} {index} is out of range"
        self.used[table].add(index)
        return self.tables[table][index]

    def text(self, index):
        return self.entry("string", index)

    def attributes(self, owner):
        entries = [self.entry("attribute", index) for index in owner.attribute_indices]
        return distinct((self.text(each.key_strindex), plain(each.value)) for each in entries)

    def frames(self, location):
        mapping = self.entry("mapping", location.mapping_index)
        assert mapping.memory_start < mapping.memory_limit or mapping.memory_start == mapping.memory_limit == 0
        for line in location.lines:
            function = self.entry("function", line.function_index)
            assert min(line.line, line.column, function.start_line) >= 0
            yield {"name": self.text(function.name_strindex), "system_name": self.text(function.system_name_strindex),
                   "file": self.text(function.filename_strindex), "line": line.line, "address": location.address,
                   "library": self.text(mapping.filename_strindex), **self.attributes(mapping), **self.attributes(location)}

    def samples(self, profile):
        kind, period = (f"{self.text(each.type_strindex)}/{self.text(each.unit_strindex)}"
                        for each in (profile.sample_type, profile.period_type))
        self.attributes(profile)
        for sample in profile.samples:
            times = sample.timestamps_unix_nano
            assert len(times) == len(sample.values) > 0, "values and timestamps differ in number"
            assert profile.time_unix_nano <= min(times) and max(times) < profile.time_unix_nano + profile.duration_nano
            self.entry("link", sample.link_index)
            stack = self.entry("stack", sample.stack_index).location_indices
            frames = [frame for index in stack for frame in self.frames(self.entry("location", index))]
            yield {"type": kind, "period": f"{profile.period} {period}", "value": sum(sample.values), "first": min(times),
                   "leaf": frames[0]["name"] if frames else "", "frames": frames, **self.attributes(sample)}

    def read(self):
        assert self.data.resource_profiles, "there is no resource"
        rows = []
        for resource in self.data.resource_profiles:
            about = distinct((pair.key, plain(pair.value)) for pair in resource.resource.attributes)
            assert resource.scope_profiles and all(scope.profiles for scope in resource.scope_profiles)
            rows += [about | row for scope in resource.scope_profiles for each in scope.profiles for row in self.samples(each)]
        for name, table in self.tables.items():
            encoded = [each.encode() if name == "string" else each.SerializeToString(deterministic=True) for each in table]
            assert encoded and encoded[0] == b"", f"{name} 0 is not empty"
            assert len(set(encoded)) == len(encoded), f"a {name} is there twice"
            assert len(self.used[name]) == len(table), f"a {name} is not used"
        return rows


def read(message_class, data):
    message = message_class.FromString(data)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size, "it has fields that the protocol lacks"
    return Reader(message).read()


class Handler(http.server.BaseHTTPRequestHandler):
    answers = []
    not_before = {}  # for each body that has been seen: when it may come again

    def answer(self, body, record):
        if self.path != "/v1development/profiles":
            return "404"
        if self.headers["Content-Type"] != "application/x-protobuf":
            return "415"
        if time.monotonic() < self.not_before.get(body, 0) or len(body) > 4 << 20:
            return "violation"
        answer = self.answers.pop(0) if self.answers else "200"
        status, _, wait = answer.partition(":")
        may_come_again = status in ("429", "502", "503", "504", "hangup")
        self.not_before[body] = time.monotonic() + float(wait or 0.1) if may_come_again else float("inf")
        if status in ("200", "warning"):
            record["samples"] = [row | {"frames": []} for row in read(service.ExportProfilesServiceRequest, body)]
        return answer

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        record = {"headers": {key.lower(): value for key, value in self.headers.items()}}
        answer = self.answer(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body, record)
        status, _, wait = answer.partition(":")
        with open("requests.jsonl", "a") as log:
            print(json.dumps(record | {"status": status}), file=log)
        if status == "hangup":
            return
        response = service.ExportProfilesServiceResponse()
        if status in ("partial", "warning"):
            response.partial_success.rejected_profiles = int(status == "partial")
            response.partial_success.error_message = "as scripted"
        # A google.rpc.Status with only its message, from a server that is careless with what it was sent.
        complaint = f"as scripted for {self.headers['Authorization']}".encode()
        replies = {"html": b"<html>Welcome</html>", "huge": bytes(5 << 20)}
        is_failure = status.isdigit() and status != "200"
        self.send_response(int(status) if status.isdigit() else 200)
        if wait:
            self.send_header("Retry-After", wait)
        self.end_headers()
        self.wfile.write(bytes([18, len(complaint)]) + complaint if is_failure else replies.get(status, response.SerializeToString()))


if sys.argv[1] == "--serve":
    Handler.answers = sys.argv[2:]
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
with open(sys.argv[1], "rb") as file:
    print(json.dumps(read(profiles.ProfilesData, file.read())))
