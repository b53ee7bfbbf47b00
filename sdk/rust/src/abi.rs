//! What `export!` expands to. It is no part of the crate's API.

use std::cell::RefCell;

use crate::{Hook, Plugin, Value};

thread_local! {
    // Tenure writes and reads these between calls.
    static INPUT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static OUTPUT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Makes a [`Plugin`](crate::Plugin) the one that this module serves.
#[macro_export]
macro_rules! export {
    ($plugin:expr) => {
        const _: () = {
            fn tenure_plugin() -> $crate::Plugin {
                $plugin
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_alloc(length: usize) -> *mut u8 {
                $crate::abi::alloc(length)
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_manifest() -> u64 {
                $crate::abi::manifest(tenure_plugin())
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_repair(_: usize, _: usize) -> u64 {
                $crate::abi::call(tenure_plugin(), Some($crate::Hook::Repair))
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_expiration(_: usize, _: usize) -> u64 {
                $crate::abi::call(tenure_plugin(), Some($crate::Hook::Expiration))
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_candidate(_: usize, _: usize) -> u64 {
                $crate::abi::call(tenure_plugin(), Some($crate::Hook::Candidate))
            }
            #[unsafe(no_mangle)]
            extern "C" fn tenure_validate(_: usize, _: usize) -> u64 {
                $crate::abi::call(tenure_plugin(), None)
            }
        };
    };
}

pub fn alloc(length: usize) -> *mut u8 {
    #[cfg(target_arch = "wasm32")]
    report_panics();
    INPUT.with_borrow_mut(|input| {
        input.resize(length, 0);
        input.as_mut_ptr()
    })
}

pub fn manifest(plugin: Plugin) -> u64 {
    send(&plugin.manifest())
}

pub fn call(plugin: Plugin, hook: Option<Hook>) -> u64 {
    send(&INPUT.with_borrow(|input| plugin.reply(hook, str::from_utf8(input).unwrap_or_default())))
}

fn send(value: &Value) -> u64 {
    OUTPUT.with_borrow_mut(|output| {
        *output = value.to_string();
        ((output.as_ptr() as u64) << 32) | output.len() as u64
    })
}

/// wasm32-unknown-unknown has no stderr of its own, so a panic's message would be lost.
#[cfg(target_arch = "wasm32")]
fn report_panics() {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_write(fd: u32, buffers: *const [usize; 2], count: usize, written: *mut usize) -> u32;
    }
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let message = panic.to_string();
            // SAFETY: the one buffer is the message, which outlives the call.
            unsafe { fd_write(2, &[message.as_ptr() as usize, message.len()], 1, &mut 0) };
        }));
    });
}
