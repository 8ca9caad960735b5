mod logs;
mod planning;
