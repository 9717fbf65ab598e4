# Warnings for weft's own targets. Users' targets get none of them.
function(weft_enable_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wconversion>"
    "$<$<COMPILE_LANGUAGE:C>:-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${WEFT_WARNINGS_AS_ERRORS})
endfunction()
