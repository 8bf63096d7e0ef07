"""Feast, unchanged, with baton as its Redis online store: apply, write, read online features, tear down.

pip install 'feast[redis]'
build/batond &
python examples/feast/serve_features.py --port 7186
"""

import argparse
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Float64, Int64

DRIVERS = 500


def open_store(directory: Path, address: str) -> FeatureStore:
    config = RepoConfig(
        project="baton_example",
        provider="local",
        registry=str(directory / "registry.db"),
        online_store={"type": "redis", "connection_string": address},
        entity_key_serialization_version=3,
    )
    return FeatureStore(config=config)


def driver_statistics() -> pd.DataFrame:
    drivers = range(DRIVERS)
    return pd.DataFrame(
        {
            "driver_id": drivers,
            "trips": [3 * driver for driver in drivers],
            "rating": [4 + driver % 5 / 4 for driver in drivers],
            "event_timestamp": datetime.now(timezone.utc),
        }
    )


def define_features(store: FeatureStore, history: Path) -> None:
    driver = Entity(name="driver", join_keys=["driver_id"], value_type=ValueType.INT64)
    view = FeatureView(
        name="driver_statistics",
        entities=[driver],
        ttl=timedelta(days=1),
        schema=[Field(name="trips", dtype=Int64), Field(name="rating", dtype=Float64)],
        source=FileSource(path=str(history), timestamp_field="event_timestamp"),
    )
    store.apply([driver, view])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=7186)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        statistics = driver_statistics()
        history = Path(directory) / "driver_statistics.parquet"
        statistics.to_parquet(history)

        store = open_store(Path(directory), f"{arguments.host}:{arguments.port}")
        define_features(store, history)
        store.write_to_online_store("driver_statistics", statistics)

        features = store.get_online_features(
            features=["driver_statistics:trips", "driver_statistics:rating"],
            entity_rows=[{"driver_id": driver} for driver in (7, 499, DRIVERS)],
        ).to_dict()
        for driver, trips, rating in zip(features["driver_id"], features["trips"], features["rating"], strict=True):
            print(f"driver {driver}: trips={trips} rating={rating}")

        store.teardown()


if __name__ == "__main__":
    main()
