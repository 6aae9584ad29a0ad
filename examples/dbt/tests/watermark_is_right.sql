-- It is not, after any of the three changes.
{{ config(severity='warn') }}

select * from {{ ref('comparison') }} where watermark is distinct from recomputed
