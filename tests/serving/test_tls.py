import json
import ssl
from contextlib import closing
from http.client import HTTPException, HTTPSConnection

import pytest
import trustme

from growthcast.model.errors import UsageError
from growthcast.serving import Client, UnavailableError
from growthcast.serving.network import Tls

from .servers import serve

AUTHORITY, STRANGER = trustme.CA(), trustme.CA()
TRUSTED = {"root_certificates": AUTHORITY.cert_pem.bytes()}


def identity(authority):
    issued = authority.issue_cert("caller.example")
    chain = issued.cert_chain_pems[0].bytes()
    return {"private_key": issued.private_key_pem.bytes(), "certificate_chain": chain}


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder, issued = tmp_path_factory.mktemp("pem"), AUTHORITY.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "cert")
    issued.private_key_pem.write_to_path(folder / "key")
    AUTHORITY.cert_pem.write_to_path(folder / "ca")
    return folder


@pytest.fixture(scope="module")
def mutual(repository, pem):
    options = ["--tls-cert=cert", "--tls-key=key", "--tls-client-ca=ca"]
    with serve(repository / "toy", *options, cwd=pem) as server:
        yield server


def over_grpc(server, **options):
    with Client(server.grpc, "toy", **options) as client:
        return client.predict("serving_default", {"x": [5.0]})["times"].tolist()


def over_rest(server, signed_by=None):
    context = ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())
    if signed_by:
        signed_by.issue_cert("caller.example").configure_cert(context)
    with closing(HTTPSConnection(server.rest.removeprefix("https://"), context=context)) as https:
        https.request("POST", "/v1/models/toy:predict", b'{"inputs": [5]}')
        return json.load(https.getresponse())["outputs"]["times"]


def test_tls_covers_both_ports(repository, pem):
    with serve(repository / "toy", "--tls-cert=cert", "--tls-key=key", cwd=pem) as server:
        assert over_grpc(server, **TRUSTED) == over_rest(server) == [15]
        with pytest.raises((OSError, HTTPException)):
            server.http("/v1/models/toy")


def test_a_caller_with_a_signed_certificate_is_admitted(mutual):
    assert over_grpc(mutual, **TRUSTED, **identity(AUTHORITY)) == [15]
    assert over_rest(mutual, AUTHORITY) == [15]


@pytest.mark.parametrize(
    "options",
    [{}, TRUSTED, TRUSTED | identity(STRANGER), {"tls": True} | identity(AUTHORITY)],
    ids=["plain text", "no certificate", "a stranger's certificate", "an untrusted server"],
)
def test_no_other_grpc_call_goes_through(mutual, options):
    with pytest.raises(UnavailableError):
        over_grpc(mutual, **options)


@pytest.mark.parametrize("signed_by", [None, STRANGER])
def test_no_other_rest_call_goes_through(mutual, signed_by):
    with pytest.raises((OSError, HTTPException)):
        over_rest(mutual, signed_by)


def test_wrong_files_are_explained(pem):
    with pytest.raises(UsageError, match="both --tls-cert and --tls-key"):
        Tls.from_options(None, None, pem / "ca")
    with pytest.raises(UsageError, match="must be the unencrypted key of"):
        Tls.from_options(pem / "ca", pem / "key", None)
