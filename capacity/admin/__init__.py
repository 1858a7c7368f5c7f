"""The pages under /admin/. Each module registers its models with `capacity.admin.site.site`."""

from capacity.admin import accounts, buffers, changes

__all__ = ["accounts", "buffers", "changes"]
