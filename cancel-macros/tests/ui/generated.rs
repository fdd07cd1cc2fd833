use cancel_device::{Cancel, cancellable};

macro_rules! helper {
    ($first:stmt) => {
        #[cancellable]
        fn helper(_cancel: Cancel) {
            $first
            main();
        }
    };
}

helper!(main());

fn main() {}
