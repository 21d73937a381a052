"""Iceberg's own REST catalog on loopback, with pyiceberg as its client."""

from pathlib import Path
from typing import Any

from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table

from devkit import maven, s3
from devkit.kafka import QUICK_JVM
from devkit.processes import Server, free_port, is_listening
from devkit.tables import option_list


class RestServer:
    """Keeps its tables in the folder, or in the object store."""

    def __init__(self, folder: Path, store: s3.ObjectStore | None = None) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.storage = storage_options(store) if store else {}
        properties = {
            "uri": f"jdbc:sqlite:{folder}/catalog.db",
            "clients": "1",  # SQLite has one writer.
            "jdbc.schema-version": "V1",
            "warehouse": store.new_folder() if store else f"file://{folder}/warehouse",
            "io-impl": f"org.apache.iceberg.{'aws.s3.S3FileIO' if store else 'hadoop.HadoopFileIO'}",
            **self.storage,
        }
        java = [maven.java(), *QUICK_JVM, "-cp", maven.class_path("iceberg-catalog"), "CatalogServer", str(self.port)]
        self.server = Server([*java, *map("=".join, properties.items())], folder / "catalog.log")
        self.wait_until_ready()
        self.client = RestCatalog("judge", uri=self.url, **self.storage)

    def wait_until_ready(self) -> None:
        self.server.wait_until("the catalog to listen", lambda: is_listening(self.port))

    def start(self) -> None:
        self.server.start()
        self.wait_until_ready()

    def close(self) -> None:
        self.server.kill()

    def options(self) -> dict[str, str]:
        return {"catalog-type": "rest", "uri": self.url, **self.storage}


def storage_options(store: s3.ObjectStore) -> dict[str, str]:
    keys = {"s3.access-key-id": s3.ACCESS_KEY, "s3.secret-access-key": s3.SECRET_KEY}
    return {"s3.endpoint": store.url, **keys, "s3.path-style-access": "true", "client.region": "us-east-1"}


def create_catalog(name: str, *options: dict[str, str]) -> str:
    return f"CREATE CATALOG {name} WITH ({option_list({'type': 'iceberg'}, *options)});\n"


def rows_of(table: Table) -> list[tuple[Any, ...]]:
    """As pyiceberg reads them, sorted by the first column. It refuses a table with equality deletes."""
    return sorted((tuple(row.values()) for row in table.scan().to_arrow().to_pylist()), key=lambda row: row[0])
