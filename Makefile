PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SHARED ?= ../shared
EXTRAS ?= dev
SAMPLE := tests/sample/sample.mp4
VIDEO ?= $(SAMPLE)
CLIP := $(SHARED)/eval/conversation/conversation.mp4

ifneq ($(wildcard $(SHARED)/weights),)
export ASD_MODEL_DIR ?= $(abspath $(SHARED)/weights)
endif

# One stamp for each set of extras, so that the demo does not wait for the test tools.
$(VENV)/.has-%: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt -e '.$(if $(filter core,$*),,[$*])'
	touch $@

.PHONY: install pins demo test lint bench bench-gpu accuracy weights bias flow bodies appearance looks proposer voice scene flow-ablation

install: $(VENV)/.has-$(EXTRAS)

# Move constraints.txt to each library's latest release, for every system and both Pythons.
pins: install
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.14 --upgrade \
		--no-annotate --custom-compile-command 'make pins' --quiet --output-file constraints.txt

demo: $(VENV)/.has-core
	$(BIN)/asd detect "$(VIDEO)"
ifeq ($(VIDEO),$(SAMPLE))
	$(BIN)/asd evaluate --gt tests/sample/labels.csv
endif
	$(BIN)/asd render --heatmaps

# Tests run side by side, so PyTorch's idle threads must sleep.
test: install
	OMP_WAIT_POLICY=PASSIVE $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.has-ray $(VENV)/.has-transcribe
	$(BIN)/python benchmarks/speed.py $(SHARED)/eval
	$(BIN)/python benchmarks/commands.py $(CLIP)
	$(BIN)/python benchmarks/render.py $(CLIP)
	$(BIN)/python benchmarks/editing.py $(SHARED)
	$(BIN)/python benchmarks/evaluate.py
	$(BIN)/python benchmarks/train.py $(SHARED)/corpus/talkvid
	$(BIN)/python benchmarks/scale.py $(CLIP)
	$(BIN)/python benchmarks/words.py $(SHARED)
	$(BIN)/python benchmarks/live.py $(SHARED)/eval

bench-gpu: $(VENV)/.has-transcribe
	$(BIN)/python benchmarks/gpu.py "$(if $(wildcard $(CLIP)),$(CLIP),$(VIDEO))"

accuracy: $(VENV)/.has-core
	$(BIN)/python benchmarks/accuracy.py $(SHARED)/eval
	$(BIN)/python benchmarks/accuracy.py $(SHARED)/eval --forms
	$(BIN)/python benchmarks/accuracy.py $(SHARED)/eval --awkward
	$(BIN)/python benchmarks/ablation.py $(SHARED)/corpus asd-train/cache
	$(BIN)/python benchmarks/people.py $(SHARED)

# The bundled weights. BIAS crops bodies where the regressor puts them, so that comes first.
weights: proposer bodies appearance voice bias flow

TRAIN := $(BIN)/asd train $(SHARED)/corpus --faces yunet --hold-out weights/held-out.txt \
	--cache asd-train/cache

bias: $(VENV)/.has-core
	$(TRAIN) --out asd-train/bias-1 --epochs 220 --batch-frames 5000 --learning-rate 0.003
	$(TRAIN) --out asd-train/bias-2 --weights asd-train/bias-1/best.safetensors \
		--epochs 55 --batch-frames 2000 --learning-rate 0.0007 --seed 1
	$(TRAIN) --out asd-train/bias-3 --weights asd-train/bias-2/best.safetensors \
		--epochs 20 --batch-frames 1500 --learning-rate 0.001 --seed 2
	$(BIN)/python -m weights.recipes.halfway asd-train/bias-2/best.safetensors \
		asd-train/bias-3/best.safetensors weights/bias.safetensors

flow: $(VENV)/.has-core
	$(TRAIN) --out asd-train/flow --model flow --epochs 60
	cp asd-train/flow/best.safetensors weights/flow.safetensors

bodies appearance: $(VENV)/.has-train
	$(BIN)/python -m weights.recipes.$@ $(SHARED)/corpus weights/$@.safetensors

looks: appearance

proposer: $(VENV)/.has-core
	$(BIN)/python -m weights.recipes.$@ $(SHARED)/corpus weights/$@.safetensors

voice: $(VENV)/.has-core
	$(BIN)/python -m pip download --quiet --no-deps --dest asd-train Resemblyzer==0.1.4
	$(BIN)/python -m weights.recipes.voice $(SHARED)/corpus asd-train/Resemblyzer-0.1.4-*.whl \
		weights/voice.safetensors

# Prints the weights for asdcli/detection/together.py.
scene: $(VENV)/.has-core
	$(BIN)/python -m weights.recipes.scene $(SHARED)/corpus asd-train/cache weights/bias.safetensors

ABLATE := $(TRAIN) --model flow --epochs 10 --out asd-train/ablation

flow-ablation: $(VENV)/.has-core
	$(ABLATE)/1-face-audio --no-contrastive --inputs face,audio
	$(ABLATE)/2-independent --no-contrastive --embedding independent
	$(ABLATE)/3-coupled --no-contrastive
	$(ABLATE)/4-contrastive
	$(BIN)/python benchmarks/ablation.py $(SHARED)/corpus asd-train/cache \
		asd-train/ablation/*/best.safetensors
