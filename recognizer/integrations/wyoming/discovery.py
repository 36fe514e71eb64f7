"""Announces a server by multicast DNS, so that Home Assistant offers to add it."""

import socket
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from ipaddress import ip_address

import ifaddr
from zeroconf import Error as ZeroconfError
from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

SERVICE_TYPE = "_wyoming._tcp.local."
_MDNS_GROUP = ("224.0.0.251", 5353)
_MAX_HOST_LENGTH = 40  # a DNS label has at most 63 bytes


@asynccontextmanager
async def announce_server(hosts: Sequence[str], port: int, *, warn: Callable[[str], None]) -> AsyncIterator[None]:
    """Announce a server that is bound to `hosts`, and withdraw it on exit. A failure is only a warning."""
    # Home Assistant identifies a service by this name, and follows it to a new address.
    name = f"recognizer-{socket.gethostname().partition('.')[0][:_MAX_HOST_LENGTH]}-{port}"
    async with AsyncExitStack() as stack:
        try:
            if not (addresses := [address for host in hosts for address in _list_addresses(host)]):
                raise OSError("there is no network address")
            info = AsyncServiceInfo(
                SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, parsed_addresses=addresses, server=f"{name}.local."
            )
            zeroconf = await stack.enter_async_context(AsyncZeroconf(interfaces=addresses))
            await zeroconf.async_register_service(info, allow_name_change=True)
        except (OSError, RuntimeError, ZeroconfError) as error:
            warn(f"Cannot announce the server by zeroconf: {error}. Add it to Home Assistant by its address.")
        yield


def _list_addresses(host: str) -> list[str]:
    """Resolve a wildcard. The address that multicast is routed from is preferred to, say, a container bridge's."""
    if not (bound := ip_address(host)).is_unspecified:
        return [host]
    addresses = [
        ip_address(entry.ip if isinstance(entry.ip, str) else entry.ip[0])
        for adapter in ifaddr.get_adapters()
        for entry in adapter.ips
    ]
    usable = [str(a) for a in addresses if a.version == bound.version and not (a.is_loopback or a.is_link_local)]
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_MDNS_GROUP)  # selects a route, and sends nothing
        return [address for address in usable if address == probe.getsockname()[0]] or usable
    return usable
