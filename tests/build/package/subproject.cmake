# Configures an outside project that has weft as a subproject, by ROUTE. With BUILDS it also builds and runs it.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

run(${CMAKE_CURRENT_LIST_DIR}/snapshot.sh ${WORK}/weft)
configure_consumer(${WITH_KERNELS} ${WITH_NORMS} -DROUTE=${ROUTE} -DWEFT=${WORK}/weft)
if(BUILDS)
  run_consumer()
  file(GLOB_RECURSE norms ${WORK}/build/*/detail/norms/*.o)
  if(norms AND NOT WITH_NORMS)
    message(FATAL_ERROR "A project that links only weft::core has compiled ${norms}")
  endif()
endif()
file(REMOVE_RECURSE ${WORK})
