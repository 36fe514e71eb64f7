"""TLS settings and connection errors, shared by the MQTT and POST actions."""

import os
import socket
import ssl

from recognizer.errors import ActionError

# OpenSSL's X509_V_ERR_* codes.
_CERTIFICATE_DATE_CODES = (9, 10)
_UNKNOWN_ISSUER_CODES = (2, 7, 18, 19, 20, 21)
_NAME_MISMATCH_CODES = (62, 64)


def create_tls_context() -> ssl.SSLContext:
    """Verify the chain and the host name, against the system's authorities or those in SSL_CERT_FILE."""
    context = ssl.create_default_context()
    # Strict RFC 5280 mode rejects the authority that `openssl req -x509` creates, which has no key usage extension.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def translate_connection_error(error: BaseException, peer: str) -> Exception:
    """Return a `TimeoutError`, or an `ActionError` for the root cause of `error`. `peer` is "broker" or "server"."""
    chain = _list_causes(error)
    if any(isinstance(cause, TimeoutError) for cause in chain):
        return TimeoutError()
    for cause in chain:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ActionError(f"The {peer}'s certificate {_explain_verification_error(cause)}")
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLWantReadError):
            return ActionError(f"TLS failed ({cause.reason}). Check that the {peer} uses TLS on that port.")
        if isinstance(cause, socket.gaierror):
            return ActionError(f"The {peer}'s name cannot be resolved. Check its spelling, or give its address.")
    reasons = [os.strerror(cause.errno) for cause in chain if isinstance(cause, OSError) and cause.errno]
    return ActionError(f"{reasons[0] if reasons else 'The connection closed'}. Check that the {peer} is running there.")


def _list_causes(error: BaseException) -> list[BaseException]:
    cause = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    return [error, *(_list_causes(cause) if cause else ())]


def _explain_verification_error(error: ssl.SSLCertVerificationError) -> str:
    if error.verify_code in _NAME_MISMATCH_CODES:
        return "is for another host. Connect by a name in its subjectAltName, or reissue it."
    if error.verify_code in _CERTIFICATE_DATE_CODES:
        return "has expired or is not yet valid. Renew it, or correct this machine's clock."
    if error.verify_code not in _UNKNOWN_ISSUER_CODES:
        return f"is invalid: {error.verify_message}. Reissue it."
    if authority_file := os.environ.get("SSL_CERT_FILE"):
        return f"is not trusted. Check that SSL_CERT_FILE, {authority_file}, exists and contains its authority."
    return "is not trusted. Set SSL_CERT_FILE to the PEM file of its authority."
