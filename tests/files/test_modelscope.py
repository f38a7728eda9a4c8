"""ModelScope's own client, against a server on loopback.

The server answers the two calls that modelscope_hub 0.5.1 makes for a download, in the shapes that
it parses: `_list_files_page` and `get_download_url` in its _legacy_api.py.
"""

import hashlib
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from modelscope_hub import config

from checkpoint_cases import contents, model_folder
from hans_npu_cli.main import main

REPOSITORY = "/api/v1/models/org/name/repo"
LOOPBACK = "127.0.0.1"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        url, files = urlsplit(self.path), self.server.files
        query = dict(parse_qsl(url.query))
        self.server.asked.append(query)
        code, body = 404, b'{"Message": "not found"}'
        if url.path == f"{REPOSITORY}/files":
            listed = [
                {"Path": name, "Size": len(data), "Sha256": hashlib.sha256(data).hexdigest()}
                for name, data in files.items()
            ]
            code, body = 200, json.dumps({"Data": {"Files": listed}}).encode()
        elif url.path == REPOSITORY:
            code, body = 200, files[query["FilePath"]]
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    def only_the_mock(host, port, *rest, real=socket.getaddrinfo, **options):
        assert (host, port) == server.server_address
        return real(host, port, *rest, **options)

    with ThreadingHTTPServer((LOOPBACK, 0), Hub) as server:
        model = contents(model_folder(tmp_path / "model"))
        server.files, server.asked = {name: data for name, data in model.items() if data}, []
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(socket, "getaddrinfo", only_the_mock)
        monkeypatch.setenv("no_proxy", LOOPBACK)
        monkeypatch.setenv("MODELSCOPE_ENDPOINT", f"http://{LOOPBACK}:{server.server_port}")
        monkeypatch.setenv("MODELSCOPE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("MODELSCOPE_HOME", str(tmp_path / "home"))
        # Or the client would ask which cloud region it is in.
        monkeypatch.setenv("MODELSCOPE_DOWNLOAD_INTRA_CLOUD", "false")
        monkeypatch.setattr(config, "_default_config", None)  # It reads all that only once.
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_a_modelscope_name_is_downloaded(hub, tmp_path):
    expected = dict(hub.files)
    hub.files["pytorch_model.bin"] = b"the same weights again"
    assert main(["compress", "modelscope://org/name", "small", "--revision", "v2"]) == 0
    assert main(["decompress", "small", "back"]) == 0
    assert {name: data for name, data in contents(tmp_path / "back").items() if data} == expected
    assert {query["Revision"] for query in hub.asked} == {"v2"}


@pytest.mark.parametrize("name", ["org/absent", "name", "../org/name"])
def test_a_name_that_it_lacks_is_named(hub, name, capsys):
    assert main(["info", f"modelscope://{name}"]) == 3
    assert f"modelscope://{name}: is no file or folder" in capsys.readouterr().err


def test_without_the_client_the_extra_is_named(hub, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "modelscope_hub", None)
    assert main(["info", "modelscope://org/name"]) == 3
    assert "pip install 'hans_npu[modelscope]'" in capsys.readouterr().err
