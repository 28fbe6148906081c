-- nvim-dap configuration for irval. Load it from init.lua, after nvim-dap.
local dap = require("dap")

vim.filetype.add({ extension = { nir = "nir", cl = "opencl" } })

dap.adapters.irval = {
  type = "executable",
  command = "irval",
  args = { "dap" },
  options = { initialize_timeout_sec = 20 },
}

local this_kernel = {
  type = "irval",
  request = "launch",
  name = "Debug this kernel",
  program = "${file}",
  launch = function()
    return vim.fn.input("Launch file: ", vim.fn.expand("%:p:h") .. "/launch.json", "file")
  end,
  workItem = function()
    local id = {}
    for index in vim.fn.input("Work item (X,Y,Z, or nothing for all): "):gmatch("%d+") do
      table.insert(id, tonumber(index))
    end
    return id
  end,
}

local host_program = {
  type = "irval",
  request = "launch",
  name = "Debug the kernels of a program",
  command = function()
    return { "sh", "-c", vim.fn.input("Command: ", "./", "file") }
  end,
  workItem = this_kernel.workItem,
}

dap.configurations.nir = { this_kernel }
dap.configurations.opencl = { this_kernel, host_program }
