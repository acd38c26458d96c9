#pragma once
inline int base_value() { return 40; }
