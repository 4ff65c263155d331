//! Tests of the whole product: the SQL scripts, the embedded API, and the command as a real process.
//!
//! Scripts are found at run time, each as a test of its own, so this binary has its own `main`.

mod backups;
mod command;
mod crashes;
mod embedded;
mod files;
mod format;
mod fuzz;
mod limits;
mod manual;
mod process;
mod scripts;
mod writes;

use bennu::THREAD_STACK_BYTES;
use libtest_mimic::{Arguments, Failed, Trial};

type Outcome<T = ()> = Result<T, Failed>;

/// Lists a module's async functions as tests.
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("bennu::");
            vec![$($crate::trial(format!("{module}::{}", stringify!($test)), $test)),*]
        }
    };
}
use trials;

fn trial<F: Future<Output = Outcome>>(name: String, test: impl FnOnce() -> F + Send + 'static) -> Trial {
    Trial::test(name, move || {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(THREAD_STACK_BYTES).build()?;
        let handle = runtime.handle().clone();
        let thread =
            std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(move || handle.block_on(test()))?;
        let outcome = thread.join();
        // A test that failed by running too long may have left a query computing.
        runtime.shutdown_background();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn main() {
    let mut trials = scripts::trials();
    if scripts::is_ordinary_run() {
        trials.extend(
            [
                embedded::trials(),
                command::trials(),
                files::trials(),
                format::trials(),
                limits::trials(),
                manual::trials(),
                backups::trials(),
                crashes::trials(),
                writes::trials(),
            ]
            .into_iter()
            .flatten(),
        );
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
