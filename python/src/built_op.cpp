#include "built_op.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../../detail/cuda/runtime.hpp"
#include "../../detail/cuda/status.hpp"
#include "call.hpp"
#include "elementwise/entry.hpp"

namespace weft::python {
namespace {

using namespace nb::literals;
using detail::fail;

constexpr const char* capsule_name = "weft.built_op";
constexpr int the_host = -1;

/// An array's dtype, or "float" or "int" for a number.
std::string kind_of(const argument& given) {
  if (const any_view* const array = std::get_if<any_view>(&given)) return detail::to_text(array->dtype());
  return std::holds_alternative<double>(given) ? "float" : "int";
}

/// A code for the same.
char letter_of(const argument& given) {
  if (const any_view* const array = std::get_if<any_view>(&given)) return static_cast<char>(array->dtype());
  return std::holds_alternative<double>(given) ? 'f' : 'i';
}

class built_op {
 public:
  built_op(std::string name, std::vector<std::string> labels, std::size_t inputs, nb::callable load)
      : name_(std::move(name)), labels_(std::move(labels)), inputs_(inputs), load_(std::move(load)) {}

  void run(const nb::tuple& given, nb::handle stream, bool outputs_are_new) {
    if (given.size() != labels_.size())
      fail(error_code::missing_argument, op(), "it takes ", labels_.size(), " arguments, not ", given.size());
    call within(op(), stream);
    std::vector<argument> arguments;
    arguments.reserve(given.size());
    for (const nb::handle one : given) arguments.push_back(read(within, arguments.size(), one, outputs_are_new));
    entry* const function = entry_for(within.is_on_gpu() ? detail::current_device(op()) : the_host, arguments);
    try {
      within.run([&]<class On>([[maybe_unused]] const On& on) {
        if constexpr (std::is_same_v<On, gpu>) {
          function(&on, arguments);
        } else {
          function(nullptr, arguments);
        }
      });
    } catch (const error& failure) {
      const std::string_view message = failure.what();
      fail(failure.code(), op(), std::string(message.substr(message.find(": ") + 2)));
    }
  }

 private:
  [[nodiscard]] const char* op() const { return name_.c_str(); }

  argument read(call& within, std::size_t place, nb::handle one, bool outputs_are_new) const {
    const char* const label = labels_[place].c_str();
    const bool is_output = place >= inputs_;
    if (one.is_none()) fail(error_code::missing_argument, op(), label, " is None");
    if (!is_output && PyFloat_Check(one.ptr())) return PyFloat_AsDouble(one.ptr());
    if (!is_output && PyLong_Check(one.ptr())) {
      int overflow = 0;
      const std::int64_t whole = PyLong_AsLongLongAndOverflow(one.ptr(), &overflow);
      if (overflow != 0) fail(error_code::invalid_argument, op(), label, " is an integer that int64 cannot hold");
      return whole;
    }
    // Nobody has seen a new output, so it needs no new version.
    return within.view_of(label, one, is_output && !outputs_are_new);
  }

  /// The interpreter's lock guards the table. Two threads may both load an entry, and get the same one.
  entry* entry_for(int device, const std::vector<argument>& arguments) {
    std::pair<int, std::string> key{device, {}};
    for (const argument& one : arguments) key.second += letter_of(one);
    if (const auto found = entries_.find(key); found != entries_.end()) return found->second;
    std::vector<std::string> kinds;
    kinds.reserve(arguments.size());
    for (const argument& one : arguments) kinds.push_back(kind_of(one));
    const auto address = nb::cast<std::uintptr_t>(load_(architecture_of(device), kinds));
    return entries_[key] = reinterpret_cast<entry*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  [[nodiscard]] int architecture_of(int device) const {
    if (device == the_host) return 0;
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      detail::check_cuda(cudaDeviceGetAttribute(&value, which, device), op(), "querying the GPU");
      return value;
    };
    return 10 * attribute(cudaDevAttrComputeCapabilityMajor) + attribute(cudaDevAttrComputeCapabilityMinor);
  }

  std::string name_;
  std::vector<std::string> labels_;
  std::size_t inputs_;
  nb::callable load_;
  std::map<std::pair<int, std::string>, entry*> entries_;
};

}  // namespace

void define_built_op(nb::module_& module) {
  module.attr("_cuda_major") = CUDART_VERSION / 1000;
  // An op is a capsule, since nanobind would report each instance of a class that a cache holds at exit as a leak.
  module.def(
      "_built_op",
      [](std::string name, std::vector<std::string> labels, std::size_t inputs, nb::callable load) {
        return nb::capsule(new built_op(std::move(name), std::move(labels), inputs, std::move(load)), capsule_name,
                           [](void* op) noexcept { delete static_cast<built_op*>(op); });
      },
      "`labels` name the inputs and then the outputs. `load(architecture, kinds)` gives the address of an entry, where "
      "the host's architecture is 0.");
  module.def(
      "_run_built_op",
      [](const nb::capsule& op, const nb::tuple& arguments, nb::handle stream, bool outputs_are_new) {
        static_cast<built_op*>(op.data(capsule_name))->run(arguments, stream, outputs_are_new);
      },
      "op"_a, "arguments"_a, "stream"_a.none(), "outputs_are_new"_a);
}

}  // namespace weft::python
