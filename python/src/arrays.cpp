#include "arrays.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <limits>
#include <string>
#include <vector>

#include "../../detail/adapters/dlpack.hpp"
#include "../../detail/cuda/runtime.hpp"
#include "../../detail/support/message.hpp"

namespace weft::python {
namespace {

using namespace nb::literals;
using detail::fail;

constexpr const char* importing = "from_dlpack";

/// A typestr such as "<f4".
detail::dlpack_type type_named(const std::string& name) {
  constexpr std::pair<char, std::uint8_t> kinds[] = {{'f', detail::dlpack_ieee},
                                                     {'i', detail::dlpack_signed},
                                                     {'u', detail::dlpack_unsigned},
                                                     {'b', detail::dlpack_boolean}};
  for (const auto& [letter, code] : kinds) {
    if (name.size() == 3 && name[0] != '>' && name[1] == letter && name[2] >= '1' && name[2] <= '8')
      return {code, static_cast<std::uint8_t>(8 * (name[2] - '0'))};
  }
  fail(error_code::bad_dtype, importing, "there is no dtype for typestr ", name);
}

template <class T>
T entry(const nb::dict& interface, const char* key) {
  T value{};
  if (interface.contains(key) && nb::try_cast(interface[key], value)) return value;
  fail(error_code::invalid_argument, importing, "__cuda_array_interface__ has no valid '", key, "'");
}

bool has_entry(const nb::dict& interface, const char* key) {
  return interface.contains(key) && !interface[key].is_none();
}

dims axes_in(const nb::dict& interface, const char* key) {
  const auto values = entry<std::vector<std::int64_t>>(interface, key);
  if (std::ssize(values) > max_rank)
    fail(error_code::bad_shape, importing, "rank ", values.size(), " is over ", max_rank);
  return values;
}

}  // namespace

const exchange_table* exchange_table_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* table = static_cast<const exchange_table*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  return table->version.major == 1 && table->describe != nullptr ? table : nullptr;
}

/// The last four answers are kept, under the interpreter's lock: a program has few types of array.
array_type array_type_of(nb::handle array) {
  static std::pair<nb::handle, array_type> known[4];
  static std::size_t oldest = 0;
  const nb::handle type = array.type();
  for (const auto& [known_type, answer] : known) {
    if (type.is(known_type)) return answer;
  }
  const array_type answer{exchange_table_of(type), torch_type_of(type)};
  std::exchange(known[oldest++ % std::size(known)], {type.inc_ref(), answer}).first.dec_ref();
  return answer;
}

cudaStream_t stream_at(std::uintptr_t handle) {
  return handle == 0 ? cudaStreamLegacy : reinterpret_cast<cudaStream_t>(handle);  // NOLINT(performance-no-int-to-ptr)
}

foreign_array::foreign_array(nb::handle array, const exchange_table* table) : array_(array), table_(table) {
  if (table_ != nullptr) {
    if (table_->describe(array.ptr(), &fields_) == 0) return;
    const nb::python_error refusal;
    const std::string reason = nb::str(refusal.value()).c_str();
    fail(error_code::invalid_argument, importing, reason.substr(0, reason.find('\n')));
  }
  if (nb::hasattr(array, "__dlpack__")) {
    exports_capsule_ = true;
    const nb::object device = array.attr("__dlpack_device__")();
    fields_.device = {nb::cast<std::int32_t>(nb::int_(device[0])), nb::cast<std::int32_t>(nb::int_(device[1]))};
  } else if (nb::hasattr(array, "__cuda_array_interface__")) {
    read_cuda_interface();
  } else {
    fail(error_code::bad_dtype, importing, nb::inst_name(array).c_str(),
         " has neither __dlpack__ nor __cuda_array_interface__");
  }
}

bool foreign_array::is_on_gpu() const {
  return fields_.device.type == detail::dlpack_cuda || fields_.device.type == detail::dlpack_managed;
}

cudaStream_t foreign_array::home_stream() const {
  if (!is_on_gpu()) return nullptr;
  if (table_ != nullptr) {
    void* stream = nullptr;
    if (table_->current_stream(fields_.device.type, fields_.device.id, &stream) != 0) throw nb::python_error();
    return stream_at(reinterpret_cast<std::uintptr_t>(stream));
  }
  // A DLPack array may have this protocol too, or have it for only some dtypes.
  nb::dict interface;
  if (!nb::try_cast(nb::getattr(array_, "__cuda_array_interface__", nb::none()), interface)) return nullptr;
  if (!has_entry(interface, "stream")) return nullptr;
  return stream_at(entry<std::uintptr_t>(interface, "stream"));
}

const detail::dlpack_fields& foreign_array::open(cudaStream_t stream, bool written) {
  if (exports_capsule_) {
    read_capsule(stream);
    mend_negative_strides();
  }
  if (written && read_only_) fail(error_code::invalid_argument, importing, "the array is read-only");
  return fields_;
}

void foreign_array::read_cuda_interface() {
  nb::dict interface;
  if (!nb::try_cast(array_.attr("__cuda_array_interface__"), interface))
    fail(error_code::invalid_argument, importing, "__cuda_array_interface__ is not a dict");
  if (has_entry(interface, "mask")) fail(error_code::invalid_argument, importing, "the array is masked");
  fields_.type = type_named(entry<std::string>(interface, "typestr"));
  fields_.lanes = 1;
  shape_ = axes_in(interface, "shape");
  fields_.rank = static_cast<std::int32_t>(shape_.size());
  fields_.shape = &shape_[0];
  if (has_entry(interface, "strides")) {
    const dims bytes = axes_in(interface, "strides");
    const std::int64_t size = fields_.type.bits / 8;
    for (const std::int64_t stride : bytes) {
      if (stride % size != 0 || bytes.size() != shape_.size()) {
        fail(error_code::invalid_argument, importing, "strides of ", bytes, " bytes do not suit shape ", shape_,
             " with elements of ", size);
      }
      strides_.push_back(stride / size);
    }
    fields_.strides = &strides_[0];
  }
  const auto [address, read_only] = entry<std::pair<std::uintptr_t, bool>>(interface, "data");
  fields_.data = reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
  read_only_ = read_only;
  // The protocol names no device. The op refuses memory that the current one cannot reach.
  fields_.device = {detail::dlpack_cuda, detail::current_device(importing)};
}

/// CuPy 14 divides a negative stride in bytes as if it had no sign. Multiplying again brings it back.
void foreign_array::mend_negative_strides() {
  const std::int64_t size = fields_.type.bits / 8;
  if (fields_.strides == nullptr || fields_.rank > max_rank || size < 2) return;
  for (int axis = 0; axis < fields_.rank; ++axis) {
    const auto stride = static_cast<std::uint64_t>(fields_.strides[axis]);
    const bool fits_unsigned = stride <= std::numeric_limits<std::uint64_t>::max() / static_cast<std::uint64_t>(size);
    const auto bytes = static_cast<std::int64_t>(stride * static_cast<std::uint64_t>(size));
    strides_.push_back(fits_unsigned ? bytes / size : fields_.strides[axis]);
  }
  fields_.strides = &strides_[0];
}

/// The capsule stays unconsumed, so its own destructor gives the tensor back.
void foreign_array::read_capsule(cudaStream_t stream) {
  const nb::object handle =
      stream != nullptr && is_on_gpu() ? nb::cast(reinterpret_cast<std::uintptr_t>(stream)) : nb::none();
  const nb::object export_array = array_.attr("__dlpack__");
  try {
    capsule_ = export_array("stream"_a = handle, "max_version"_a = nb::make_tuple(1, 1));
  } catch (nb::python_error& refusal) {
    if (refusal.matches(PyExc_BufferError))
      fail(error_code::invalid_argument, importing, nb::str(refusal.value()).c_str());
    if (!refusal.matches(PyExc_TypeError)) throw;
    capsule_ = export_array("stream"_a = handle);  // Before DLPack 1.0.
  }
  if (PyCapsule_IsValid(capsule_.ptr(), "dltensor") != 0) {
    fields_ = *static_cast<const detail::dlpack_fields*>(PyCapsule_GetPointer(capsule_.ptr(), "dltensor"));
    return;
  }
  if (PyCapsule_IsValid(capsule_.ptr(), "dltensor_versioned") == 0)
    fail(error_code::bad_dtype, importing, "__dlpack__ returned no DLPack capsule");
  const auto& managed =
      *static_cast<const versioned_tensor*>(PyCapsule_GetPointer(capsule_.ptr(), "dltensor_versioned"));
  if (managed.version.major != 1) detail::fail_dlpack_version(managed.version.major, managed.version.minor);
  fields_ = managed.tensor;
  // What was written to a copy would be lost.
  read_only_ = (managed.flags & (versioned_tensor::read_only | versioned_tensor::copied)) != 0;
}

}  // namespace weft::python
