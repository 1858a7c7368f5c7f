from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("capacity", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="hpa",
            name="reason",
            field=models.TextField(blank=True, help_text="Why nobody scales it, or why that is not known."),
        ),
        migrations.AddField(
            model_name="hpa",
            name="scaled_by",
            field=models.CharField(
                choices=[
                    ("kubernetes", "kubernetes"),
                    ("headroom", "headroom"),
                    ("nobody", "nobody"),
                    ("unknown", "unknown"),
                ],
                default="unknown",
                help_text="Who really scales the target. The mode says who is meant to.",
                max_length=16,
            ),
        ),
    ]
