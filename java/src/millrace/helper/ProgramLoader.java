package millrace.helper;

import java.io.IOException;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.util.Set;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassReader;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassWriter;
import org.apache.flink.shaded.asm9.org.objectweb.asm.MethodVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.Opcodes;

/**
 * Loads a program, and turns its calls of TableEnvironment.create and StreamTableEnvironment.create to Environments.
 * Flink's own two would make an environment that keeps the catalog itself, and asks a planner for DataStream operators.
 */
final class ProgramLoader extends JarsFirstLoader {
  private static final Set<String> OWNERS = Set.of("org/apache/flink/table/api/TableEnvironment",
                                                   "org/apache/flink/table/api/bridge/java/StreamTableEnvironment");

  ProgramLoader(Path jar) throws MalformedURLException {
    super(new URL[] {jar.toUri().toURL()});
  }

  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    URL resource = findResource(name.replace('.', '/') + ".class");
    if (resource == null) {
      throw new ClassNotFoundException(name);
    }
    try (InputStream content = resource.openStream()) {
      byte[] original = content.readAllBytes();
      if (OWNERS.stream().noneMatch(new String(original, StandardCharsets.ISO_8859_1)::contains)) {
        return super.findClass(name);
      }
      byte[] redirected = redirect(original);
      return defineClass(name, redirected, 0, redirected.length, new CodeSource(getURLs()[0], (CodeSigner[]) null));
    } catch (IOException unreadable) {
      throw new ClassNotFoundException(name, unreadable);
    }
  }

  private static byte[] redirect(byte[] original) {
    ClassWriter writer = new ClassWriter(0);
    new ClassReader(original).accept(new ClassVisitor(Opcodes.ASM9, writer) {
      @Override
      public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
        return new MethodVisitor(api, super.visitMethod(access, name, type, signature, thrown)) {
          @Override
          public void visitMethodInsn(int opcode, String owner, String method, String descriptor, boolean isInterface) {
            boolean creates = opcode == Opcodes.INVOKESTATIC && OWNERS.contains(owner) && method.equals("create");
            super.visitMethodInsn(opcode, creates ? "millrace/helper/Environments" : owner, method, descriptor,
                                  isInterface && !creates);
          }
        };
      }
    }, 0);
    return writer.toByteArray();
  }
}
