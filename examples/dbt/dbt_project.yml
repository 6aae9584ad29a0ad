name: shop
profile: shop

# In place of whatever loads your own sources.
on-run-start: "{{ open_shop() }}"
