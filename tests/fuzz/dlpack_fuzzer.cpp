// Any DLPack tensor gives a clear error, or a view that describes it, survives a round trip, and can be planned for.
#include <string_view>
#include <weft/dlpack.hpp>

#include "../../detail/ops/ops.hpp"
#include "../c_api/fake_runtime.hpp"
#include "descriptions.hpp"

using namespace fuzzing;

namespace {

DLManagedTensorVersioned tensor_from(source& from, const numbers& shape, DLDataType type, std::int32_t device) {
  const description& one = from.tensor(shape);
  const DLPackVersion version{static_cast<std::uint32_t>(from.mostly(1)), static_cast<std::uint32_t>(from.mostly(0))};
  const auto flags = static_cast<std::uint64_t>(from.mostly(0));
  const DLTensor tensor{
      pointer_to(one.address),
      {static_cast<DLDeviceType>(from.seldom() ? from.below(32) : device), static_cast<std::int32_t>(from.mostly(0))},
      one.rank,
      {static_cast<std::uint8_t>(from.mostly(type.code)), static_cast<std::uint8_t>(from.mostly(type.bits)),
       static_cast<std::uint16_t>(from.mostly(1))},
      one.has_shape ? const_cast<std::int64_t*>(one.shape.data()) : nullptr,
      one.has_strides ? const_cast<std::int64_t*>(one.strides.data()) : nullptr,
      static_cast<std::uint64_t>(one.offset) * (from.seldom() ? 1 : type.bits / 8)};
  return {.version = version, .manager_ctx = nullptr, .deleter = nullptr, .flags = flags, .dl_tensor = tensor};
}

template <class On>
weft::any_view checked_import(const On& on, const DLManagedTensorVersioned& managed) {
  const weft::any_view view = weft::from_dlpack(on, managed);
  const DLTensor& given = managed.dl_tensor;
  require(std::equal(given.shape, given.shape + given.ndim, view.shape().begin()) && view.rank() == given.ndim,
          "the shape differs");
  require(
      view.size() == 0 || view.data() == pointer_to(reinterpret_cast<std::uint64_t>(given.data) + given.byte_offset),
      "the address differs");
  const weft::any_view again = weft::from_dlpack(on, *weft::to_dlpack(on, view));
  require(again.dtype() == view.dtype() && again.shape() == view.shape() && again.strides() == view.strides(),
          "a round trip has changed it");
  return view;
}

template <class On>
void import_and_copy(const On& on, source& from, std::int32_t device, weft::detail::purpose aim) {
  const DLDataType type{static_cast<std::uint8_t>(from.below(4) < 3 ? 2 - from.below(3) : from.below(16)),
                        static_cast<std::uint8_t>(64 >> from.below(4)), 1};
  const numbers shape = from.shape(0);
  try {
    const weft::any_view input = checked_import(on, tensor_from(from, shape, type, device));
    const weft::any_view output = checked_import(on, tensor_from(from, shape, type, device));
    weft::detail::perform(on, weft::detail::copy_args{input, output}, aim);
  } catch (const weft::error& failure) {
    require(failure.code() != weft::error_code::cuda_failure && std::string_view(failure.what()).starts_with("weft::"),
            failure.what());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const stopwatch timed;
  source from(data, size);
  testing::fake = {};
  if (from.below(4) == 3) {
    import_and_copy(weft::host{}, from, kDLCPU, weft::detail::purpose::check);
  } else {
    import_and_copy(weft::gpu{}, from, kDLCUDA, weft::detail::purpose::run);
  }
  return 0;
}
