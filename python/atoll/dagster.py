"""Dagster assets, one a model.

defs = dagster.Definitions(assets=[atoll_assets(atoll.connect("path/to/project"))])
"""

# Dagster reads the annotations of an asset's function, so they cannot be postponed.
from collections.abc import Callable, Iterator

import dagster

from .errors import RefreshFailed
from .project import Project, Select
from .reports import Refreshed


def key_of(table: str) -> dagster.AssetKey:
    """`sales.orders` is the asset `sales/orders`. Atoll's names ignore letter case, and Dagster's do not."""
    return dagster.AssetKey(table.lower().split("."))


def atoll_assets(
    project: Project,
    select: Select = (),
    *,
    name: str = "atoll",
    group_name: str = "atoll",
    key_of: Callable[[str], dagster.AssetKey] = key_of,
) -> dagster.AssetsDefinition:
    """Each asset depends on the models and sources that it reads.

    The assets of a run are refreshed together, so they see one version of each source. If some fail, the others
    are still reported as materialized.
    """
    models = project.models(select)
    specs = [
        dagster.AssetSpec(
            key_of(model.name),
            deps=[key_of(table) for table in model.depends_on + model.sources],
            kinds={"deltalake"},
            group_name=group_name,
            skippable=True,
        )
        for model in models
    ]

    def results(reports: list[Refreshed]) -> Iterator[dagster.MaterializeResult[None]]:
        done = {report.name: report for report in reports if report.status in ("refreshed", "unchanged")}
        # Dagster wants an asset after those that it depends on.
        for report in (done[model.name] for model in models if model.name in done):
            facts = ("status", "strategy", "reason", "rows_inserted", "rows_deleted", "seconds")
            metadata = {fact: report.raw[fact] for fact in facts if report.raw[fact] is not None}
            yield dagster.MaterializeResult(asset_key=key_of(report.name), metadata=metadata)

    @dagster.multi_asset(name=name, specs=specs, can_subset=True)  # type: ignore[misc, unused-ignore]
    def assets(context: dagster.AssetExecutionContext) -> Iterator[dagster.MaterializeResult[None]]:
        wanted = [model.name for model in models if key_of(model.name) in context.selected_asset_keys]
        try:
            reports = project.refresh(wanted)
        except RefreshFailed as failure:
            yield from results(failure.models)
            raise
        yield from results(reports)

    return assets
