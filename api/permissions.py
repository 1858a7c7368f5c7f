from rest_framework.permissions import BasePermission
from rest_framework.request import Request

from capacity.store.visibility import has_access


class HasAccess(BasePermission):
    message = "This account has no role. Ask an admin to give it one."

    def has_permission(self, request: Request, view: object) -> bool:
        return has_access(request.user)
