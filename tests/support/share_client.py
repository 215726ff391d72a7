"""share_client.py PAGE METHOD [PATH]: asks loopback for the profile that a from-url page names, and prints the result."""
import gzip
import http.client
import json
import sys
import urllib.parse

url = urllib.parse.urlsplit(urllib.parse.unquote(sys.argv[1].split("/from-url/")[1]))
assert url.hostname == "127.0.0.1"
connection = http.client.HTTPConnection(url.hostname, url.port)
connection.request(sys.argv[2], (sys.argv[3:] or [url.path])[0], headers={"Accept-Encoding": "gzip, br"})
response = connection.getresponse()
result = {"port": url.port, "status": response.status, "headers": dict(response.getheaders())}


def samples(process):
    return sum(len(t["samples"]["data"]) for t in process["threads"]) + sum(map(samples, process.get("processes", [])))


if response.status == 200:
    profile = json.loads(gzip.decompress(response.read()))
    result.update(samples=samples(profile), title=profile["meta"]["product"])
print(json.dumps(result))
