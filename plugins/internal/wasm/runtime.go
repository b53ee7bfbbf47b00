// Package wasm runs a plugin compiled to WebAssembly, on wazero. The module is
// not trusted: it gets no files, network, environment or real clock.
package wasm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/tenure-project/tenure/internal/badinput"
	"github.com/tenure-project/tenure/internal/textfile"
	"github.com/tenure-project/tenure/plugins/internal/contract"
	"github.com/tenure-project/tenure/sdk"
)

const (
	// poolSize bounds a plugin's calls at one time, and so its memory. With more
	// than one, a call that hangs holds up no other.
	poolSize = 4
	pageSize = 64 << 10
)

type runtime struct {
	limits   contract.Limits
	engine   wazero.Runtime
	cache    wazero.CompilationCache
	module   wazero.CompiledModule
	manifest sdk.Manifest
	// A call holds one of slots while it runs. idle holds the instances at rest.
	slots  chan struct{}
	idle   chan *instance
	closed chan struct{}
}

// Load compiles a module and reads its manifest. It keeps compiled code in
// cacheDir if it can. Every error is bad input.
func Load(ctx context.Context, module []byte, limits contract.Limits, cacheDir string) (contract.Runtime, error) {
	r := &runtime{
		limits: limits,
		slots:  make(chan struct{}, poolSize), idle: make(chan *instance, poolSize), closed: make(chan struct{}),
	}
	if err := r.load(ctx, module, cacheDir); err != nil {
		return nil, badinput.Mark(errors.Join(err, r.release()))
	}
	return r, nil
}

func (r *runtime) load(ctx context.Context, module []byte, cacheDir string) error {
	module, err := harden(module)
	if err != nil {
		return err
	}
	// A cache that is read-only or damaged only costs time.
	if r.cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil || r.compile(ctx, module) != nil {
		if err := errors.Join(r.release(), r.compile(ctx, module)); err != nil {
			return err
		}
	}
	if err := r.checkImports(); err != nil {
		return err
	}
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, r.engine); err != nil {
		return err
	}
	if err := r.readManifest(ctx); err != nil {
		return err
	}
	return r.checkHooks()
}

func (r *runtime) compile(ctx context.Context, module []byte) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it cannot be compiled: %v", cause)
		}
	}()
	config := wazero.NewRuntimeConfig().
		WithCloseOnContextDone(true). // Costly; but without it, one endless loop freezes the whole process.
		WithMemoryLimitPages(uint32(r.limits.Memory / pageSize)).
		WithMemoryCapacityFromMax(true) // Growing by copies would take several times the limit.
	if r.cache != nil {
		config = config.WithCompilationCache(r.cache)
	}
	r.engine = wazero.NewRuntimeWithConfig(ctx, config)
	if r.module, err = r.engine.CompileModule(ctx, module); err != nil {
		return fmt.Errorf("it cannot be compiled as WASM 2.0 with %s of memory: %.300s", textfile.Size(r.limits.Memory), textfile.Safe(err.Error()))
	}
	return nil
}

func (r *runtime) checkImports() error {
	for _, function := range r.module.ImportedFunctions() {
		if module, name, _ := function.Import(); module != wasi_snapshot_preview1.ModuleName {
			return fmt.Errorf("it imports %.80q from %.80q, but a plugin may import only WASI preview 1: build it for wasip1 or wasm32-unknown-unknown", name, module)
		}
	}
	return nil
}

func (r *runtime) readManifest(ctx context.Context) error {
	exports := r.module.ExportedFunctions()
	if exports["_start"] != nil && exports[initializeExport] == nil {
		return errors.New("it is a WASI command, not a reactor: build it with -buildmode=c-shared in Go, or as a cdylib in Rust")
	}
	if err := r.checkExport(manifestExport, nil, api.ValueTypeI64); err != nil {
		return err
	}
	if r.module.ExportedMemories()["memory"] == nil {
		return errors.New(`it does not export its memory as "memory"`)
	}
	return r.withInstance(ctx, func(ctx context.Context, guest *instance) error {
		answer, err := guest.call(ctx, manifestExport)
		if err != nil {
			return fmt.Errorf("%s: %w", manifestExport, err)
		}
		r.manifest, err = contract.ReadManifest(answer)
		return err
	})
}

func (r *runtime) checkHooks() error {
	if err := contract.CheckHooks(r.manifest.Hooks); err != nil {
		return fmt.Errorf("%w: list them under hooks in its manifest", err)
	}
	faults := []error{r.checkExport(allocExport, []api.ValueType{api.ValueTypeI32}, api.ValueTypeI32)}
	for _, hook := range r.manifest.Hooks {
		faults = append(faults, r.checkExport(hookExport(hook), []api.ValueType{api.ValueTypeI32, api.ValueTypeI32}, api.ValueTypeI64))
	}
	return errors.Join(faults...)
}

func (r *runtime) checkExport(name string, params []api.ValueType, result api.ValueType) error {
	function := r.module.ExportedFunctions()[name]
	if function == nil {
		return fmt.Errorf("it does not export %s: build it with Tenure's SDK, or see docs/plugin-abi.md", name)
	}
	if !slices.Equal(function.ParamTypes(), params) || !slices.Equal(function.ResultTypes(), []api.ValueType{result}) {
		return fmt.Errorf("its export %s must take %d i32 and return one %s", name, len(params), api.ValueTypeName(result))
	}
	return nil
}

// withInstance lends an instance for one call. The limit of time starts once
// there is one, so that waiting behind a slow call fails nobody.
func (r *runtime) withInstance(ctx context.Context, use func(context.Context, *instance) error) error {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-r.closed:
		return errors.New("it has been closed")
	case <-ctx.Done():
		return ctx.Err()
	}
	guest, err := r.takeInstance(ctx)
	if err != nil {
		return err
	}
	err = r.limits.Timed(ctx, func(ctx context.Context) error { return use(ctx, guest) })
	if _, orderly := errors.AsType[reportedError](err); err == nil || orderly {
		r.idle <- guest
		return err
	}
	// After a trap an instance may look healthy, and be wrong.
	return guest.discard(err)
}

func (r *runtime) takeInstance(ctx context.Context) (*instance, error) {
	select {
	case guest := <-r.idle:
		guest.stderr.reset()
		return guest, nil
	default:
		return newInstance(ctx, r.engine, r.module, r.limits)
	}
}

func (r *runtime) Call(ctx context.Context, hook sdk.Hook, input any) (result json.RawMessage, err error) {
	data, err := json.Marshal(input)
	if err != nil {
		return nil, fmt.Errorf("its input is not JSON: %w", err)
	}
	err = r.withInstance(ctx, func(ctx context.Context, guest *instance) (err error) {
		result, err = guest.ask(ctx, hook, data)
		return err
	})
	return result, err
}

func (r *runtime) Manifest() sdk.Manifest { return r.manifest }

// Close waits for the calls under way, whose machine code it is about to unmap.
func (r *runtime) Close() error {
	for range poolSize {
		r.slots <- struct{}{}
	}
	close(r.closed)
	return r.release()
}

func (r *runtime) release() (err error) {
	if r.engine != nil {
		err = r.engine.Close(context.Background())
	}
	if r.cache != nil {
		err = errors.Join(err, r.cache.Close(context.Background()))
	}
	r.engine, r.cache = nil, nil
	return err
}
