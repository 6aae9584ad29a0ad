select * from {{ ref('comparison') }} where maintained is distinct from recomputed
