//! A Python binary file as a Rust stream. Each read or write is also a chance to see Ctrl-C.

use std::io::{self, Read, Write};

use pyo3::prelude::*;
use pyo3::types::PyBytes;

pub struct PyFile(pub Py<PyAny>);

impl Read for PyFile {
    fn read(&mut self, mut buffer: &mut [u8]) -> io::Result<usize> {
        let read = |py: Python| -> PyResult<usize> {
            py.check_signals()?;
            let bytes = self.0.bind(py).call_method1("read", (buffer.len(),))?;
            Ok(buffer.write(bytes.cast::<PyBytes>()?.as_bytes())?)
        };
        Python::attach(read).map_err(io::Error::other)
    }
}

impl Write for PyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = |py: Python| -> PyResult<usize> {
            py.check_signals()?;
            self.0.bind(py).call_method1("write", (PyBytes::new(py, bytes),))?.extract()
        };
        Python::attach(write).map_err(io::Error::other)
    }

    /// The file's owner flushes it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
