from django.db import models

from capacity.models.mirror import Cluster


class PruningProgress(models.Model):
    """How far pruning has come in a cluster's history, and the counts that outlive its rows."""

    cluster = models.OneToOneField(Cluster, models.CASCADE)
    thinned_until = models.DateTimeField(null=True, help_text="Earlier samples are downsampled.")
    summed_until = models.DateTimeField(null=True, help_text="Earlier hours have their cost totals.")
    last_counted_boost = models.BigIntegerField(default=0, help_text="A row's id.")
    boosts = models.JSONField(default=dict, help_text="Pods by outcome, up to that row.")
