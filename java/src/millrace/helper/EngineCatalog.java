package millrace.helper;

import java.util.Map;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.CatalogBaseTable;
import org.apache.flink.table.catalog.CatalogTable;
import org.apache.flink.table.catalog.GenericInMemoryCatalog;
import org.apache.flink.table.catalog.ObjectIdentifier;
import org.apache.flink.table.catalog.ObjectPath;
import org.apache.flink.table.catalog.exceptions.TableNotExistException;

/** Tells Flink's builders whether the session has a table, which is all that they ask of an INSERT's target. */
final class EngineCatalog extends GenericInMemoryCatalog {
  EngineCatalog(String name) {
    super(name, Sql.CURRENT);
  }

  @Override
  public boolean databaseExists(String name) {
    return true;
  }

  @Override
  public CatalogBaseTable getTable(ObjectPath path) throws TableNotExistException {
    try {
      String table = Sql.path(ObjectIdentifier.of(getName(), path.getDatabaseName(), path.getObjectName()));
      Driver.OF_PROCESS.list("DESCRIBE " + table);
    } catch (ValidationException absent) {
      throw new TableNotExistException(getName(), path, absent);
    }
    return CatalogTable.newBuilder().schema(Schema.newBuilder().build()).options(Map.of()).build();
  }
}
