# The front door. Each target installs what it needs; CMake does the building.

ENVIRONMENTS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/stoker-dev
VENV := $(ENVIRONMENTS)/venv
FRAMEWORKS := $(ENVIRONMENTS)/frameworks
WHEEL_TOOLS := $(ENVIRONMENTS)/wheel
VENV_PYTHON := $(VENV)/bin/python
SECONDS := 60
JOBS := 2
GPU_PYTHON := $(or $(PYTHON),python3)
NVCC := $(shell command -v nvcc)
ASAN := address,undefined
FUZZER := $(ASAN),fuzzer-no-link

BUILD_PACKAGES := gcc libc6-dev cmake ninja-build libjpeg-dev zlib1g-dev libwebp-dev libdeflate-dev \
	libzstd-dev
CLANG_PACKAGES := clang libclang-rt-dev
ifeq ($(shell uname -m),x86_64)
ARM_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
ARM_OPTIONS := -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64-qemu.cmake
EMULATED := test-neon test-simde
endif
ALL_TESTS := test-frameworks test-tsan test-asan test-levels test test-fuzz test-install test-clang \
	test-soak $(EMULATED)

# Levels change nothing in these, so only the other tests are repeated at each.
WITHOUT_PIXELS := tar_* bench* cache *folders coco order lifecycle transform_limits command_* \
	api_reference blocks* data_edges first_mistakes stored_* table_* video_* zarr_* \
	data_cache device_absent map* mix ranks read_ahead runs sampling stream turboloader
# These check arithmetic that shares nothing between threads.
WITHOUT_THREADS := bench* colour filters geometry effects policies transform_limits command_* \
	api_reference mix ranks runs sampling table_pages timm_operations
leave_out = $(foreach name,$(1),--ignore-glob 'tests/test_$(name).py')

# $(call configure,FOLDER,OPTIONS)
configure = cmake -S . -B $(1) -G Ninja --no-warn-unused-cli -DSTOKER_TESTS=ON $(2) >/dev/null
WITH_PYTHON := -DSTOKER_PYTHON=ON -DPython_EXECUTABLE="$(VENV_PYTHON)"
# $(call variant,NAME,OPTIONS) builds everything in build/NAME, with a copy of the package that has
# that build's module in build/NAME/package.
variant = $(call configure,build/$(1),$(WITH_PYTHON) \
	-DSTOKER_MODULE_FOLDER="$(CURDIR)/build/$(1)/module" $(2)) && ninja -C build/$(1) && \
	rm -rf build/$(1)/package && mkdir build/$(1)/package && \
	cp -R python/stoker build/$(1)/package && cp build/$(1)/module/_core.* build/$(1)/package/stoker
BUILD_WHEEL := "$(WHEEL_TOOLS)/bin/python" scripts/build_wheel.py
SOAK := PYTHONPATH="$(CURDIR):$(CURDIR)/python:$(CURDIR)/tests" "$(VENV_PYTHON)" -m soak
CTEST := ctest --output-on-failure --no-tests=error --timeout 600 --parallel 2 --test-dir
# Quoted, because Stoker itself expands a glob or a brace pattern.
DATA_OPTION = $(if $(DATA),--data '$(patsubst ~/%,$(HOME)/%,$(DATA))')

# Two installers cannot run at once, so only test-all, which installs first, runs several jobs.
ifndef INSTALLED
.NOTPARALLEL:
endif
.PHONY: help demo gallery test test-all lint format fuzz bench bench-kernels clean build environment \
	frameworks fuzzers test-frameworks test-levels test-asan test-tsan test-neon test-simde \
	test-clang test-fuzz test-install gpu-check wheel wheel-tools check-installs soak \
	build-asan build-tsan coverage test-soak

help: ## Print this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-16s %s\n", $$1, $$2}' Makefile

demo: build ## Load sample photos, or DATA=path; print the rate and write build/demo.png
	@$(if $(DATA),,scripts/sample-photos.sh "$(VENV_PYTHON)" "$(ENVIRONMENTS)/scikit-image")
	@PYTHONPATH=python "$(VENV_PYTHON)" examples/demo.py --out build/demo.png \
		$(or $(DATA_OPTION),--samples "$(ENVIRONMENTS)/scikit-image/skimage/data")

gallery: build ## Draw the pictures of docs/gallery.md
	@scripts/sample-photos.sh "$(VENV_PYTHON)" "$(ENVIRONMENTS)/scikit-image"
	PYTHONPATH=python "$(VENV_PYTHON)" examples/gallery.py \
		"$(ENVIRONMENTS)/scikit-image/skimage/data" docs/gallery

test: build ## The C and Python tests that need no framework
	@scripts/environment.sh "$(VENV)" test
	$(CTEST) build
	"$(VENV_PYTHON)" -m pytest -q

test-all: build frameworks ## Those, and every test-* target below
	@scripts/environment.sh "$(VENV)" test
	@scripts/system-packages.sh $(CLANG_PACKAGES) $(ARM_PACKAGES) libsimde-dev
	@$(MAKE) --no-print-directory --jobs $(JOBS) --output-sync=target INSTALLED=1 $(ALL_TESTS)

# The longest job. With prerequisites, test-all would start it after others.
test-frameworks: $(if $(INSTALLED),,build frameworks) ## The Python tests that need frameworks, servers or ../shared/data
	"$(FRAMEWORKS)/bin/python" -m pytest -q -m full

test-levels: build frameworks ## The tests of pixels at the CPU's lower SIMD levels
	scripts/test-levels.sh "$(FRAMEWORKS)/bin/python" -m "" --ignore tests/frameworks \
		--ignore tests/cuda --ignore tests/cloud $(call leave_out,$(WITHOUT_PIXELS))

test-asan: build-asan ## The C and Python tests under ASan and UBSan
	scripts/test-sanitized.sh asan "$(VENV_PYTHON)" $(call leave_out,bench*)

test-tsan: build-tsan ## The C and Python tests under TSan
	scripts/test-sanitized.sh tsan "$(VENV_PYTHON)" $(call leave_out,$(WITHOUT_THREADS))

test-neon: ## The NEON kernels, under qemu-user
	@scripts/system-packages.sh $(BUILD_PACKAGES) $(ARM_PACKAGES)
	$(call configure,build/neon,-DSTOKER_KERNELS_ONLY=ON $(ARM_OPTIONS))
	ninja -C build/neon
	$(CTEST) build/neon

test-simde: ## The AVX-512 kernels, through SIMDe
	@scripts/system-packages.sh $(BUILD_PACKAGES) libsimde-dev
	$(call configure,build/simde,-DSTOKER_KERNELS_ONLY=ON -DSTOKER_SIMDE=ON)
	ninja -C build/simde check_kernels_simde
	$(CTEST) build/simde -R simde

test-clang: environment ## The C tests, built with Clang and without the optional libraries
	@scripts/system-packages.sh clang
	$(call variant,clang,-DCMAKE_C_COMPILER=clang -DSTOKER_LIBDEFLATE=OFF -DSTOKER_WEBP=OFF \
		-DSTOKER_ZSTD=OFF -DSTOKER_CUDA=OFF)
	$(CTEST) build/clang

test-fuzz: fuzzers ## A short seeded run of every fuzzer
	rm -rf build/fuzz/short
	scripts/fuzz.sh "$(VENV_PYTHON)" build/fuzz/short -seed=1 -max_total_time=8

test-soak: build ## A few of the soak's scenarios, small
	@scripts/environment.sh "$(VENV)" test
	$(SOAK) --scale 0.05 bad_samples changed_files corrupted_cache failed_allocations

# `build` has optimised the same code, and for every GPU, so this wheel is compiled in haste.
test-install: build frameworks wheel-tools ## Installing a wheel, and the C library with its example
	SKBUILD_CMAKE_DEFINE='STOKER_CUDA_ARCHITECTURE=sm_90;CMAKE_C_FLAGS_RELEASE=-O1' \
		$(BUILD_WHEEL) build/dist
	scripts/test-install.sh "$(FRAMEWORKS)/bin/python" build/dist/*.whl
	scripts/test-library.sh "$(VENV_PYTHON)"

check-installs: wheel frameworks ## Install the wheel, the sdist, and the last commit through git
	scripts/test-install.sh "$(FRAMEWORKS)/bin/python" dist/*.whl dist/*.tar.gz \
		"git+file://$(CURDIR)"

wheel: wheel-tools ## Build an sdist and a self-contained wheel into dist/
	$(BUILD_WHEEL) dist

fuzz: fuzzers ## Run every fuzzer, or TARGETS=fuzz_tar, for SECONDS=60 each, keeping its corpus
	TARGETS="$(TARGETS)" scripts/fuzz.sh "$(VENV_PYTHON)" build/fuzz/corpus \
		-max_total_time=$(SECONDS)

soak: build build-asan build-tsan ## Long runs and faults; writes docs/soak.md, or takes ARGS=--help
	$(SOAK) $(ARGS)

coverage: environment frameworks ## The lines that no test reaches, into build/coverage/*.txt
	@scripts/environment.sh "$(FRAMEWORKS)" coverage
	$(call variant,coverage,-DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS=--coverage \
		-DCMAKE_C_FLAGS_RELEASE=-O1)
	scripts/coverage.sh "$(FRAMEWORKS)/bin/python" $(ARGS)

lint: environment ## clang-format, clang-tidy, ruff and mypy
	@scripts/system-packages.sh clang-format clang-tidy $(ARM_PACKAGES)
	@scripts/environment.sh "$(VENV)" lint
	@$(call configure,build,$(WITH_PYTHON))
	@$(call configure,build/neon,-DSTOKER_KERNELS_ONLY=ON $(ARM_OPTIONS))
	scripts/lint.sh "$(VENV)"

format: environment ## Format all C and Python in place
	@scripts/system-packages.sh clang-format
	@scripts/environment.sh "$(VENV)" lint
	scripts/lint.sh "$(VENV)" --format

bench: build ## Stoker beside other loaders, on DATA=path, with ARGS="--help" and the like
	bench/environment.sh "$(ENVIRONMENTS)/bench"
	@scripts/environment.sh "$(ENVIRONMENTS)/bench"
	PYTHONPATH="$(CURDIR)/python" "$(ENVIRONMENTS)/bench/bin/python" -m bench $(ARGS) $(DATA_OPTION)

# With the module of BUILT=1 as it is, or else after a build that installs nothing.
gpu-check: ## On a GPU, offline, in the environment of PYTHON=python3: tests, sanitizer, benchmarks
	$(if $(BUILT),,cmake -S . -B build/gpu -G Ninja -DSTOKER_PYTHON=ON \
		-DPython_EXECUTABLE="$$(command -v $(GPU_PYTHON))" && ninja -C build/gpu _core)
	scripts/gpu-check.sh "$(GPU_PYTHON)" "$(or $(RESULTS),build/bench)" $(PARTS)

bench-kernels: build ## Time every kernel at every level
	build/tests/c/kernels/check_kernels --time $(ARGS)

build: environment ## The library, the tests, and the module in python/stoker
	@$(call configure,build,$(WITH_PYTHON))
	@ninja -C build

clean: ## Remove what was built; the environments stay
	rm -rf build dist python/stoker/_core.abi3.so

environment:
	@scripts/system-packages.sh $(BUILD_PACKAGES)
	@scripts/environment.sh "$(VENV)" $(if $(NVCC),nvjpeg)

frameworks:
	@scripts/environment.sh "$(FRAMEWORKS)" test frameworks

wheel-tools:
	@scripts/system-packages.sh $(BUILD_PACKAGES)
	@scripts/environment.sh "$(WHEEL_TOOLS)" build-system wheel $(if $(NVCC),nvjpeg)

build-asan: environment
	@scripts/environment.sh "$(VENV)" test
	$(call variant,asan,-DCMAKE_C_COMPILER=gcc -DSTOKER_SANITIZE=$(ASAN))

build-tsan: environment
	@scripts/environment.sh "$(VENV)" test
	$(call variant,tsan,-DCMAKE_C_COMPILER=gcc -DSTOKER_SANITIZE=thread)

fuzzers: environment
	@scripts/system-packages.sh $(CLANG_PACKAGES)
	@scripts/environment.sh "$(VENV)" test
	$(call configure,build/fuzz,-DCMAKE_C_COMPILER=clang -DSTOKER_SANITIZE=$(FUZZER))
	ninja -C build/fuzz fuzzers
