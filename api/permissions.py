from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from capacity.access.visibility import NO_ROLE, has_access


class HasAccess(BasePermission):
    message = NO_ROLE

    def has_permission(self, request: Request, view: object) -> bool:
        return has_access(request.user)
