# Encodes and decodes JSON without a pause. It prints the time and its count of rounds every 20 ms or so.
import itertools
import json
import time

rows = [{"id": number, "name": "x" * 40, "tags": list(range(20))} for number in range(30)]
open("ready", "w").close()
printed = 0.0
for count in itertools.count():
    json.loads(json.dumps(rows))
    if time.monotonic() - printed >= 0.02:
        printed = time.monotonic()
        print(printed, count, flush=True)
