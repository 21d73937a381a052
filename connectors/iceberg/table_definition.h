#pragma once

#include "connectors/external_catalog.h"
#include "connectors/iceberg/catalogs/catalog_options.h"
#include "connectors/iceberg/spec/metadata.h"

// Between a table as SQL declares it and as Iceberg stores it. Partitioning by more than whole columns is the property
// 'partitioning'.
namespace millrace::connectors::iceberg {

// The properties of a table, and of its snapshots, that say what a sink has committed. SQL does not show them.
inline constexpr std::string_view kSinkMarkPrefix = "millrace.checkpoint.";

NewTable DefineTable(const ExternalTable& table);
// It leaves out the columns whose types SQL lacks.
ExternalTable DescribeTable(const TableMetadata& metadata);
// What makes the table an edit of its description. Throws kQuery for an edit that its files could not follow.
MetadataChange ChangeFor(const TableMetadata& metadata, const ExternalTable& edited);

}  // namespace millrace::connectors::iceberg
