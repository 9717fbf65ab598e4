// An op behind a DLPack boundary: it borrows any producer's tensor, and returns one that owns its memory.
#include <weft/dlpack.hpp>

#include "custom_op/square3.hpp"
#include "harness.hpp"

/// The caller calls the result's deleter, and with it frees the elements.
template <class On>
DLManagedTensorVersioned* square3_of(const On& on, const DLManagedTensorVersioned& input) {
  const weft::view<const float> x = weft::from_dlpack<const float>(on, input);
  const auto y = std::make_shared<example::tensor<On>>(on, x.shape());
  square3<On>::forward(on, y->view(), x);
  return weft::to_dlpack(on, y->view(), y).release();
}

int main(int argc, char** argv) {
  return example::run("dlpack", argc, argv, []<class On>(On on) {
    // The producer lends 1, 2, 3, 4 backwards.
    const example::tensor x(on, {4}, [](std::int64_t i) { return i + 1; });
    const auto input = weft::to_dlpack(on, x.view().flip(0));

    DLManagedTensorVersioned* const output = square3_of(on, *input);

    // The consumer takes the mean of the first two, 48 and 27, and lets go.
    example::tensor mean(on, {});
    square3<On>::mean(on, mean.view(), weft::from_dlpack<const float>(on, *output).slice(0, 0, 2));
    example::wait_for(on);
    output->deleter(output);
    mean.expect("mean", 0, [](std::int64_t) { return 37.5; });
  });
}
