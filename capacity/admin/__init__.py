"""The pages under /admin/. Each module registers its models with `capacity.admin.site.site`."""

from capacity.admin import buffers, changes, mirrored

__all__ = ["buffers", "changes", "mirrored"]
