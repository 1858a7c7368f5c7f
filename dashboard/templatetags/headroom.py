from django import template

from dashboard import cells

register = template.Library()

for _cell in (cells.amounts, cells.badge, cells.moment, cells.state_badge, cells.tone, cells.words):
    register.filter(_cell)
