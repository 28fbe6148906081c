// Tells VS Code how to start the adapter. A manifest alone could not take the program's path from a setting.
const execFile = require("util").promisify(require("child_process").execFile);
const vscode = require("vscode");

async function createDebugAdapterDescriptor(session) {
  const folder = session.workspaceFolder?.uri;
  const program = vscode.workspace.getConfiguration("irval", folder).get("path");
  const options = { cwd: folder?.fsPath };
  // VS Code says nothing when an adapter fails to start, so try the program first.
  await execFile(program, ["--version"], options).catch((error) => {
    throw new Error(`Cannot run ${program}: put its absolute path in the setting irval.path. (${error.message})`);
  });
  return new vscode.DebugAdapterExecutable(program, ["dap"], options);
}

exports.activate = (context) => {
  const factory = { createDebugAdapterDescriptor };
  context.subscriptions.push(vscode.debug.registerDebugAdapterDescriptorFactory("irval", factory));
};
