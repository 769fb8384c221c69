"""A throwaway certificate authority, so that a program accepts us in place of the contract's hosts.

It signs one certificate and its key is then dropped, having only ever been in memory. Only the program under test
trusts it, through its environment.
"""

import datetime
import ipaddress
import os
import re
import secrets
import ssl
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import certifi

_NAME = "modelseam throwaway authority"
_LIFETIME = datetime.timedelta(days=30)
_PEM_BLOCK = re.compile(rb"-----BEGIN [A-Z ]*CERTIFICATE-----[^-]+-----END [A-Z ]*CERTIFICATE-----")
# Each of these replaces a client's usual authorities, so its file must hold those as well as ours.
_REPLACING_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS")
_ADDING_VARIABLES = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")


class Authority(NamedTuple):
    certificate: bytes  # as PEM
    server_context: ssl.SSLContext


@cache
def authority_for(hosts: frozenset[str]) -> Authority:
    """Makes an authority whose name constraints allow only these hosts, and a server's certificate for them."""
    # These take longer to import than most checks take to run, and only https endpoints need them.
    import trustme
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    # A kind of name that the constraints leave out is not limited at all, so both kinds start with a useless entry.
    permitted: list[x509.GeneralName] = [x509.DNSName("invalid"), x509.IPAddress(ipaddress.ip_network("0.0.0.0/32"))]
    for host in sorted(hosts):
        try:
            permitted.append(x509.IPAddress(ipaddress.ip_network(host)))
        except ValueError:
            permitted.append(x509.DNSName(host))

    # trustme's own authorities cannot carry constraints, so we make the root and it issues from that.
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"{_NAME} {secrets.token_hex(4)}")])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    signs_certificates = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    root = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, start + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.NameConstraints(permitted, None), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(signs_certificates, critical=True)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    issuer = trustme.CA.from_pem(root.public_bytes(pem), key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
    # A certificate cannot name a host with an underscore, as some containers have.
    names = sorted(host for host in hosts if "_" not in host) or ["invalid"]
    issued = issuer.issue_cert(*names, not_before=start, not_after=start + _LIFETIME)

    # `ssl` loads a server's key only from a file, so that key passes through one, under a password that does not.
    password = secrets.token_hex(32).encode()
    server_key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    locked_key = server_key.private_bytes(pem, pkcs8, serialization.BestAvailableEncryption(password))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["http/1.1"])
    with trustme.Blob(locked_key + issued.cert_chain_pems[0].bytes()).tempfile() as path:
        context.load_cert_chain(path, password=password)
    return Authority(root.public_bytes(pem), context)


def write_bundles(authority: Authority, folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Writes what each certificate variable trusts today, with our authority added, and returns the variables."""
    named_roots = [environ[name] for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if environ.get(name)]
    usual_roots = (*named_roots, certifi.where(), ssl.get_default_verify_paths().openssl_cafile)
    variables = {}
    files: dict[tuple[str, ...], Path] = {}
    for name in (*_REPLACING_VARIABLES, *_ADDING_VARIABLES):
        if environ.get(name):
            sources: tuple[str, ...] = (environ[name],)
        elif name == "REQUESTS_CA_BUNDLE" and environ.get("CURL_CA_BUNDLE"):  # which requests reads in its absence
            sources = (environ["CURL_CA_BUNDLE"],)
        else:
            sources = usual_roots if name in _REPLACING_VARIABLES else ()
        if sources not in files:
            files[sources] = folder / f"authorities-{len(files)}.pem"
            files[sources].write_bytes(_certificates_in(sources) + authority.certificate)
        variables[name] = str(files[sources])
    return variables


@cache
def _certificates_in(sources: tuple[str, ...]) -> bytes:
    """Each certificate comes once, since clients are slow to load them. A source is a file or a folder of files."""
    certificates: dict[bytes, bytes] = {}
    for source in map(Path, sources):
        for file in sorted(source.iterdir()) if source.is_dir() else [source]:
            if file.is_file() and os.access(file, os.R_OK):
                certificates |= {b"".join(block.split()): block for block in _PEM_BLOCK.findall(file.read_bytes())}
    return b"".join(block + b"\n" for block in certificates.values())
