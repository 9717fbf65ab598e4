// The checks on batch norm's arguments, apart from their memory.
#pragma once

#include "../arguments.hpp"
#include "checked.hpp"

namespace weft::detail {

/// One stage of a synchronized batch norm sees only a part of the batch.
enum class batch_part : bool { whole, one_rank };

class batch_arguments : public argument_list {
 public:
  batch_arguments(const char* op, const batch_norm_train_args& args, batch_part part = batch_part::whole);
  batch_arguments(const char* op, const batch_norm_eval_args& args);
  batch_arguments(const char* op, const batch_norm_backward_args& args, batch_part part = batch_part::whole);

  /// One that is in memory, or is absent.
  void add_momentum(const any_const_view& momentum) { parameter({"momentum", momentum}, {}, operand_role::parameter); }

  [[nodiscard]] const channel_geometry& geometry() const { return geometry_; }

 private:
  template <class Args>
  batch_arguments(const char* op, batch_part part, const Args& args);

  [[nodiscard]] operand_role role_of(const argument& one) const;
  void vector(const argument& one);
  void vectors(const argument& first, const argument& second, need wanted);
  void mask(const argument& one, activation last, const dims& shape);
  void allow_residual(const argument& one, activation last) const;
  void need_variance(const any_const_view& input) const;

  batch_part part_;
  channel_geometry geometry_;
};

}  // namespace weft::detail
