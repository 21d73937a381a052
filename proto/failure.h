#pragma once

#include "core/error.h"
#include "proto/control.pb.h"

namespace millrace {

inline pb::Failure ToProto(const Error& error) {
  pb::Failure failure;
  failure.set_fault(static_cast<uint32_t>(error.fault()));
  failure.set_message(error.details().message);
  failure.set_hint(error.details().hint);
  return failure;
}

inline Error FromProto(const pb::Failure& failure) {
  return {static_cast<Fault>(failure.fault()), failure.message(), failure.hint()};
}

}  // namespace millrace
