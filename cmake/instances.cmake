# Compiles a source once for each element type that follows it, with that type as WEFT_DETAIL_ELEMENT.
function(weft_add_instances target source)
  cmake_path(GET source STEM stem)
  foreach(element IN LISTS ARGN)
    set(instance ${PROJECT_BINARY_DIR}/instances/${stem}_${element}.cu)
    file(CONFIGURE OUTPUT ${instance} CONTENT
      "#define WEFT_DETAIL_ELEMENT ${element}\n#include \"${PROJECT_SOURCE_DIR}/${source}\"\n")
    target_sources(${target} PRIVATE ${instance})
  endforeach()
endfunction()
