from django import template

from dashboard import cells
from dashboard.navigation import sidebar

register = template.Library()

for _cell in (cells.amounts, cells.badge, cells.moment, cells.state_badge, cells.tone, cells.words):
    register.filter(_cell)
register.simple_tag(sidebar, takes_context=True)
