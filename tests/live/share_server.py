"""share_server.py [STATUS|trickle]...: prints its port on loopback, and keeps what is posted in requests.json."""
import base64
import http.server
import json
import pathlib
import sys
import time
import urllib.parse

statuses = sys.argv[1:]
requests = []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        url = urllib.parse.urlsplit(self.path)
        requests.append({
            "path": url.path,
            "query": dict(urllib.parse.parse_qsl(url.query)),
            "login": base64.b64decode(self.headers.get("Authorization", "Basic ")[6:]).decode(),
            "body": self.rfile.read(int(self.headers["Content-Length"])).hex(),
        })
        pathlib.Path("requests.json").write_text(json.dumps(requests))
        status = statuses.pop(0) if statuses else "200"
        while status == "trickle":
            self.wfile.write(b"H")
            time.sleep(0.5)
        self.send_response(int(status))
        self.end_headers()
        self.wfile.write(b"as scripted\n")


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
