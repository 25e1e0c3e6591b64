"""deploy/nginx.conf in front of a real server, with only its addresses and certificate changed."""

import re
import shutil
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from calling import eventually, remaining, s16le
from websockets.sync.client import connect

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
SITE, SIGNED = "accents.example.org", {"Authorization": "Bearer s3cret"}
pytestmark = pytest.mark.skipif(not (NGINX and shutil.which("openssl")), reason="needs nginx")


@pytest.fixture
def proxy(serve, tmp_path):
    """A client that reaches nginx on loopback under the site's name, and its TLS context."""
    behind = serve(token="s3cret", hosts=[SITE], max_megabytes=2).base_url
    certify = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=a"
    )
    certify += " -addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
    subprocess.run(certify.split(), cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = (Path(__file__).parents[2] / "deploy/nginx.conf").read_text()
    site = site.replace("443", f"127.0.0.1:{port}").replace(":8000", f":{behind.port}")
    site = site.replace("/etc/ssl/kouyin", str(tmp_path))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    own = "".join(f"{kind}_temp_path {kind};" for kind in kinds) + "access_log off;"
    alone = "daemon off; master_process off; pid nginx.pid; events {}"
    (tmp_path / "nginx.conf").write_text(f"{alone} http {{ {own}\n{site} }}")
    tls = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    url, host = f"https://127.0.0.1:{port}/kouyin/", {"Host": f"{SITE}:{port}"}
    with (
        subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx,
        httpx.Client(base_url=url, headers=host, verify=tls, trust_env=False, timeout=60) as client,
    ):

        def is_up():
            assert nginx.poll() is None
            with suppress(httpx.ConnectError):
                return client.get("health").is_success

        try:
            eventually(is_up)
            (tmp_path / "client_body").rmdir()  # so that writing audio to disk would fail
            yield client, tls
        finally:
            nginx.terminate()


def test_uploads_pages_and_calls_work_over_tls_under_a_prefix(proxy, wav, speech):
    client, tls = proxy
    signed = SIGNED | {"Origin": f"https://{client.headers['host']}"}
    assert client.post("identify").status_code == 401
    assert client.post("identify", content=wav.read_bytes(), headers=signed).json()["accent"]
    silence = client.post("identify?sample_rate=48000", content=bytes(1_500_000), headers=signed)
    assert silence.json()["status"] == "no_speech"
    assert (
        client.post("identify", content=bytes(3_000_000), headers=signed).json()["reason"]
        == "too_large"
    )

    assert client.get(str(client.base_url)[:-1]).headers["location"].endswith("/kouyin/")
    for page in ("", "docs"):
        links = re.findall(r'(?:href|src)="([^"#]+)"', (reply := client.get(page)).text)
        assert links
        assert all(client.get(reply.url.join(link)).is_success for link in links)

    url = f"wss://{client.base_url.netloc.decode()}/kouyin/stream?id=c1"
    with connect(url, ssl=tls, proxy=None, additional_headers=SIGNED, subprotocols=["a"]) as call:
        call.send(s16le(speech))
        assert "south" in call.recv(60)
        call.send("end")
        final = remaining(call)[-1]
    assert (final["event"], call.subprotocol, call.close_code) == ("final", "a", 1000)
    assert client.get("calls/c1", headers=signed).json() == final["result"]
