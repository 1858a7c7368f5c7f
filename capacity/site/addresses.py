from ipaddress import ip_address

from django.http import HttpRequest

from api.throttling import client_address


def storable_address(request: HttpRequest) -> str | None:
    """For the record of failed sign-ins, whose column in PostgreSQL takes nothing but an IP address."""
    try:
        return str(ip_address(client_address(request).partition("%")[0]))
    except ValueError:
        return None
